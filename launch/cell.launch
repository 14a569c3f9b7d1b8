<!-- The pick loop, on whatever serves the arm, vacuum, gripper and camera interfaces. -->
<launch>
  <arg name="run" doc="Run folder. An existing one is resumed"/>
  <arg name="attempts" default="0" doc="Exit when the run holds this many; 0 never exits"/>
  <arg name="config" default="" doc="YAML configuration"/>
  <arg name="model" default="" doc="Model file, run folder or 'scratch'; by default the shipped model"/>
  <arg name="tools" default="" doc="Pick with these tools only, separated by commas"/>
  <arg name="seed" default="0"/>
  <arg name="rviz" default="false"/>
  <arg name="dry_run" default="false" doc="Hover over each target and pick nothing"/>
  <arg name="tool_file" default="" doc="Where the mounted tool is remembered"/>
  <arg name="predictor" default="" doc="Use this running predictor, as in a fleet"/>
  <arg name="simulated" default="false"/>
  <arg name="source" default="robot" doc="Where attempts run, as they are stored: robot, twin or a simulator's name"/>
  <arg name="objects" default="" doc="In simulation: train, novel, or a folder of URDFs or meshes"/>
  <arg name="cell" default="" doc="In simulation, a cell of the benchmark, which config changes further"/>
  <arg name="trials" default="0" doc="Run this many trials in place of open-ended picking"/>
  <arg name="label" default="known" doc="Of the trials: known, novel, hybrid or any other text"/>
  <arg name="count" default="0" doc="Objects in a trial or a simulated bin; by default sim.count"/>
  <arg name="adapt" default="never" doc="Learning within a trial: never, failures or always"/>

  <!-- Nodes start in ~/.ros, so relative paths are taken from where roslaunch was called. -->
  <param name="grasp_suck/directory" type="str" value="$(optenv PWD)"/>
  <param name="grasp_suck/run" type="str" value="$(arg run)"/>
  <param name="grasp_suck/attempts" value="$(arg attempts)"/>
  <param name="grasp_suck/config" type="str" value="$(arg config)"/>
  <param name="grasp_suck/model" type="str" value="$(arg model)"/>
  <param name="grasp_suck/tools" type="str" value="$(arg tools)"/>
  <param name="grasp_suck/seed" value="$(arg seed)"/>
  <param name="grasp_suck/dry_run" type="bool" value="$(arg dry_run)"/>
  <param name="grasp_suck/tool_file" type="str" value="$(arg tool_file)"/>
  <param name="grasp_suck/predictor" type="str" value="$(arg predictor)"/>
  <param name="grasp_suck/simulated" type="bool" value="$(arg simulated)"/>
  <param name="grasp_suck/source" type="str" value="$(arg source)"/>
  <param name="grasp_suck/objects" type="str" value="$(arg objects)"/>
  <param name="grasp_suck/cell" type="str" value="$(arg cell)"/>
  <param name="grasp_suck/trials" value="$(arg trials)"/>
  <param name="grasp_suck/label" type="str" value="$(arg label)"/>
  <param name="grasp_suck/count" value="$(arg count)"/>
  <param name="grasp_suck/adapt" type="str" value="$(arg adapt)"/>

  <node if="$(eval arg('predictor') == '')" pkg="grasp_suck" type="predictor" name="predictor" respawn="true" output="screen">
    <!-- glibc would give the threads a heap each, and over a shift each would grow to the largest decision. -->
    <env name="MALLOC_ARENA_MAX" value="1"/>
  </node>
  <node pkg="grasp_suck" type="agent_server_node" name="agent_server_node" required="true" output="screen"/>
  <node pkg="grasp_suck" type="executor" name="executor" required="true" output="screen"/>

  <group if="$(arg rviz)">
    <node pkg="grasp_suck" type="viewer" name="viewer" output="screen"/>
    <node pkg="rviz" type="rviz" name="rviz" args="-d $(find grasp_suck)/config/cell.rviz"/>
  </group>
</launch>
