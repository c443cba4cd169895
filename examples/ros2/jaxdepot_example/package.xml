<?xml version="1.0"?>
<package format="3">
  <name>jaxdepot_example</name>
  <version>0.1.0</version>
  <description>A node that runs a controller from a jaxdepot registry on each state.</description>
  <maintainer email="maintainers@example.com">The jaxdepot project</maintainer>
  <license>Apache-2.0</license>

  <exec_depend>rclpy</exec_depend>
  <exec_depend>std_msgs</exec_depend>

  <export>
    <build_type>ament_python</build_type>
  </export>
</package>
