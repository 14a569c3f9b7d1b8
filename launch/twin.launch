<!-- robot.launch, unchanged, against emulated devices. Every argument of it may be given too. -->
<launch>
  <arg name="run" default="runs/twin" doc="Run folder. An existing one is resumed"/>
  <arg name="config" default="$(find grasp_suck)/config/twin.yaml"/>
  <arg name="paused" default="false" doc="Wait for executor/start"/>
  <arg name="dialect" default="with_id" doc="Of the emulated controller: with_id or without_id"/>
  <arg name="swap_ports" default="false" doc="Plug each Arduino into the other's port"/>
  <arg name="port" default="15000"/>
  <arg name="source" value="twin"/>
  <arg name="address" value="127.0.0.1"/>
  <arg name="vacuum_port" value="$(arg run)/twin/ttyvacuum"/>
  <arg name="lamp_port" value="$(arg run)/twin/ttylight"/>
  <arg name="tool_file" value="$(arg run)/twin/mounted_tool"/>

  <include file="$(find grasp_suck)/launch/robot.launch" pass_all_args="true"/>
  <node pkg="grasp_suck" type="twin" name="twin" required="true" output="screen">
    <param name="paused" value="$(arg paused)"/>
    <param name="dialect" value="$(arg dialect)"/>
    <param name="swap_ports" value="$(arg swap_ports)"/>
  </node>
</launch>
