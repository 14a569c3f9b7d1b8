<?xml version="1.0"?>
<package format="3">
  <name>grasp_suck</name>
  <version>0.1.0</version>
  <description>Bin picking with two suction cups and a gripper, learned from the robot's own attempts.</description>
  <maintainer email="maintainers@grasp-suck.invalid">The grasp_suck maintainers</maintainer>
  <license>MIT</license>

  <buildtool_depend>catkin</buildtool_depend>
  <build_depend>message_generation</build_depend>
  <depend>geometry_msgs</depend>
  <depend>std_msgs</depend>
  <exec_depend>diagnostic_msgs</exec_depend>
  <exec_depend>message_runtime</exec_depend>
  <exec_depend>rosbag</exec_depend>
  <exec_depend>roslaunch</exec_depend>
  <exec_depend>rospy</exec_depend>
  <exec_depend>sensor_msgs</exec_depend>
  <exec_depend>std_srvs</exec_depend>
  <exec_depend>tf2_ros</exec_depend>
  <exec_depend>visualization_msgs</exec_depend>
  <test_depend>rostest</test_depend>
</package>
