<?xml version="1.0"?>
<!-- The kinematics of an ABB IRB 1660ID-6/1.55. Shapes and masses are only sketches. -->
<robot name="irb1660id">
  <material name="paint"><color rgba="0.92 0.92 0.9 1"/></material>
  <link name="base_link">
    <inertial><mass value="10"/><inertia ixx="0.1" iyy="0.1" izz="0.1" ixy="0" ixz="0" iyz="0"/></inertial>
    <visual>
      <origin xyz="0 0 0.08" rpy="0 0 0"/>
      <geometry><cylinder radius="0.24" length="0.16"/></geometry>
      <material name="paint"/>
    </visual>
    <collision>
      <origin xyz="0 0 0.08" rpy="0 0 0"/>
      <geometry><cylinder radius="0.24" length="0.16"/></geometry>
    </collision>
  </link>
  <link name="link_1">
    <inertial><mass value="10"/><inertia ixx="0.1" iyy="0.1" izz="0.1" ixy="0" ixz="0" iyz="0"/></inertial>
    <visual>
      <origin xyz="0.03 0 0.31" rpy="0 0 0"/>
      <geometry><cylinder radius="0.19" length="0.3"/></geometry>
      <material name="paint"/>
    </visual>
    <collision>
      <origin xyz="0.03 0 0.31" rpy="0 0 0"/>
      <geometry><cylinder radius="0.19" length="0.3"/></geometry>
    </collision>
    <visual>
      <origin xyz="0.15 0 0.4865" rpy="1.5708 0 0"/>
      <geometry><cylinder radius="0.13" length="0.34"/></geometry>
      <material name="paint"/>
    </visual>
    <collision>
      <origin xyz="0.15 0 0.4865" rpy="1.5708 0 0"/>
      <geometry><cylinder radius="0.13" length="0.34"/></geometry>
    </collision>
  </link>
  <link name="link_2">
    <inertial><mass value="10"/><inertia ixx="0.1" iyy="0.1" izz="0.1" ixy="0" ixz="0" iyz="0"/></inertial>
    <visual>
      <origin xyz="0 0 0.35" rpy="0 0 0"/>
      <geometry><cylinder radius="0.08" length="0.7"/></geometry>
      <material name="paint"/>
    </visual>
    <collision>
      <origin xyz="0 0 0.35" rpy="0 0 0"/>
      <geometry><cylinder radius="0.08" length="0.7"/></geometry>
    </collision>
    <visual>
      <origin xyz="0 0 0.7" rpy="1.5708 0 0"/>
      <geometry><cylinder radius="0.1" length="0.24"/></geometry>
      <material name="paint"/>
    </visual>
    <collision>
      <origin xyz="0 0 0.7" rpy="1.5708 0 0"/>
      <geometry><cylinder radius="0.1" length="0.24"/></geometry>
    </collision>
  </link>
  <link name="link_3">
    <inertial><mass value="10"/><inertia ixx="0.1" iyy="0.1" izz="0.1" ixy="0" ixz="0" iyz="0"/></inertial>
    <visual>
      <origin xyz="0.02 0 0.11" rpy="0 1.5708 0"/>
      <geometry><cylinder radius="0.09" length="0.3"/></geometry>
      <material name="paint"/>
    </visual>
    <collision>
      <origin xyz="0.02 0 0.11" rpy="0 1.5708 0"/>
      <geometry><cylinder radius="0.09" length="0.3"/></geometry>
    </collision>
  </link>
  <link name="link_4">
    <inertial><mass value="10"/><inertia ixx="0.1" iyy="0.1" izz="0.1" ixy="0" ixz="0" iyz="0"/></inertial>
    <visual>
      <origin xyz="0.42 0 0" rpy="0 1.5708 0"/>
      <geometry><cylinder radius="0.06" length="0.52"/></geometry>
      <material name="paint"/>
    </visual>
    <collision>
      <origin xyz="0.42 0 0" rpy="0 1.5708 0"/>
      <geometry><cylinder radius="0.06" length="0.52"/></geometry>
    </collision>
  </link>
  <link name="link_5">
    <inertial><mass value="10"/><inertia ixx="0.1" iyy="0.1" izz="0.1" ixy="0" ixz="0" iyz="0"/></inertial>
    <visual>
      <origin xyz="0 0 0" rpy="1.5708 0 0"/>
      <geometry><cylinder radius="0.065" length="0.14"/></geometry>
      <material name="paint"/>
    </visual>
    <collision>
      <origin xyz="0 0 0" rpy="1.5708 0 0"/>
      <geometry><cylinder radius="0.065" length="0.14"/></geometry>
    </collision>
    <visual>
      <origin xyz="0.06 0 0" rpy="0 1.5708 0"/>
      <geometry><cylinder radius="0.045" length="0.11"/></geometry>
      <material name="paint"/>
    </visual>
    <collision>
      <origin xyz="0.06 0 0" rpy="0 1.5708 0"/>
      <geometry><cylinder radius="0.045" length="0.11"/></geometry>
    </collision>
  </link>
  <link name="link_6">
    <inertial><mass value="10"/><inertia ixx="0.1" iyy="0.1" izz="0.1" ixy="0" ixz="0" iyz="0"/></inertial>
    <visual>
      <origin xyz="-0.01 0 0" rpy="0 1.5708 0"/>
      <geometry><cylinder radius="0.05" length="0.02"/></geometry>
      <material name="paint"/>
    </visual>
    <collision>
      <origin xyz="-0.01 0 0" rpy="0 1.5708 0"/>
      <geometry><cylinder radius="0.05" length="0.02"/></geometry>
    </collision>
  </link>
  <joint name="joint_1" type="revolute">
    <parent link="base_link"/><child link="link_1"/>
    <origin xyz="0 0 0"/><axis xyz="0 0 1"/>
    <limit lower="-3.14159" upper="3.14159" velocity="3.14159" effort="1000"/>
  </joint>
  <joint name="joint_2" type="revolute">
    <parent link="link_1"/><child link="link_2"/>
    <origin xyz="0.15 0 0.4865"/><axis xyz="0 1 0"/>
    <limit lower="-1.57080" upper="2.61799" velocity="3.14159" effort="1000"/>
  </joint>
  <joint name="joint_3" type="revolute">
    <parent link="link_2"/><child link="link_3"/>
    <origin xyz="0 0 0.7"/><axis xyz="0 1 0"/>
    <limit lower="-4.15388" upper="1.37881" velocity="3.14159" effort="1000"/>
  </joint>
  <joint name="joint_4" type="revolute">
    <parent link="link_3"/><child link="link_4"/>
    <origin xyz="0 0 0.11"/><axis xyz="1 0 0"/>
    <limit lower="-3.05433" upper="3.05433" velocity="5.58505" effort="1000"/>
  </joint>
  <joint name="joint_5" type="revolute">
    <parent link="link_4"/><child link="link_5"/>
    <origin xyz="0.678 0 0"/><axis xyz="0 1 0"/>
    <limit lower="-2.09440" upper="2.09440" velocity="6.28319" effort="1000"/>
  </joint>
  <joint name="joint_6" type="revolute">
    <parent link="link_5"/><child link="link_6"/>
    <origin xyz="0.135 0 0"/><axis xyz="1 0 0"/>
    <limit lower="-6.98132" upper="6.98132" velocity="8.72665" effort="1000"/>
  </joint>
</robot>
