<!-- The real cell. It starts paused. Every argument of cell.launch may be given too. -->
<launch>
  <arg name="config" doc="YAML configuration of this cell; start from config/robot.yaml"/>
  <arg name="run" doc="Run folder. An existing one is resumed"/>
  <arg name="address" default="" doc="Of the controller, in place of robot.address"/>
  <arg name="port" default="0" doc="In place of robot.port"/>
  <arg name="vacuum_port" default="" doc="In place of robot.vacuum_port"/>
  <arg name="lamp_port" default="" doc="In place of robot.lamp_port"/>
  <arg name="abb" default="true" doc="false if a node of yours serves arm/*"/>
  <arg name="tool_file" default="~/.ros/grasp_suck/{namespace}/mounted_tool" doc="Where the mounted tool is remembered"/>
  <arg name="simulated" value="false"/>

  <param name="grasp_suck/address" type="str" value="$(arg address)"/>
  <param name="grasp_suck/port" value="$(arg port)"/>
  <param name="grasp_suck/vacuum_port" type="str" value="$(arg vacuum_port)"/>
  <param name="grasp_suck/lamp_port" type="str" value="$(arg lamp_port)"/>

  <include file="$(find grasp_suck)/launch/cell.launch" pass_all_args="true"/>
  <node if="$(arg abb)" pkg="grasp_suck" type="abb_arm" name="abb_arm" required="true" output="screen"/>
  <node pkg="grasp_suck" type="vacuum_pump_control_node" name="vacuum_pump_control_node" required="true" output="screen"/>
</launch>
