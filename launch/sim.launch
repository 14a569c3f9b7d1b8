<!-- Picks and learns in simulation. Every argument of cell.launch may be given too. -->
<launch>
  <arg name="run" default="runs/sim" doc="Run folder. An existing one is resumed"/>
  <arg name="gui" default="false" doc="PyBullet's window, in real time"/>
  <arg name="rviz" default="false" doc="RViz, in real time"/>
  <arg name="paused" default="false" doc="Wait for executor/start"/>
  <arg name="simulated" value="true"/>
  <arg name="source" value="pybullet"/>

  <include file="$(find grasp_suck)/launch/cell.launch" pass_all_args="true"/>
  <node pkg="grasp_suck" type="simulator" name="simulator" required="true" output="screen">
    <env name="MALLOC_ARENA_MAX" value="1"/>
    <param name="gui" value="$(arg gui)"/>
    <param name="real_time" value="$(arg rviz)"/>
    <param name="paused" value="$(arg paused)"/>
  </node>
</launch>
