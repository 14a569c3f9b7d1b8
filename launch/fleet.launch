<!-- Two simulated cells that share the first one's predictor, memory and run folder. -->
<launch>
  <arg name="run" default="runs/fleet"/>
  <arg name="attempts" default="0" doc="Of both cells together"/>

  <group ns="cell_a">
    <remap from="/tf" to="tf"/>
    <remap from="/tf_static" to="tf_static"/>
    <include file="$(find grasp_suck)/launch/sim.launch" pass_all_args="true"/>
  </group>
  <group ns="cell_b">
    <remap from="/tf" to="tf"/>
    <remap from="/tf_static" to="tf_static"/>
    <include file="$(find grasp_suck)/launch/sim.launch" pass_all_args="true">
      <arg name="predictor" value="/cell_a/predictor"/>
      <arg name="seed" value="1"/>
    </include>
  </group>
</launch>
