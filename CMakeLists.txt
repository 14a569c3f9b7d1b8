cmake_minimum_required(VERSION 3.10)
project(grasp_suck NONE)

find_package(catkin REQUIRED COMPONENTS geometry_msgs message_generation std_msgs)

add_message_files(DIRECTORY msg)
add_service_files(DIRECTORY srv)

# In the devel space, the generated messages and the library are one Python package.
# catkin_python_setup() would do this, but it needs a setup.py that current setuptools cannot run.
set(python_devel ${CATKIN_DEVEL_PREFIX}/${CATKIN_GLOBAL_PYTHON_DESTINATION})
file(WRITE ${python_devel}/grasp_suck/__init__.py "__path__.append(r'''${PROJECT_SOURCE_DIR}/src/grasp_suck''')\n")
file(WRITE ${python_devel}/grasp_suck_sim/__init__.py "__path__.append(r'''${PROJECT_SOURCE_DIR}/sim/grasp_suck_sim''')\n")
set(grasp_suck_CATKIN_PYTHON_SETUP_HAS_PACKAGE_INIT TRUE)

generate_messages(DEPENDENCIES geometry_msgs std_msgs)
catkin_package(CATKIN_DEPENDS geometry_msgs message_runtime std_msgs)
catkin_add_env_hooks(50.grasp_suck SHELLS sh DIRECTORY ${PROJECT_SOURCE_DIR}/config)

file(GLOB nodes nodes/*)
catkin_install_python(PROGRAMS ${nodes} DESTINATION ${CATKIN_PACKAGE_BIN_DESTINATION})
install(DIRECTORY src/grasp_suck sim/grasp_suck_sim DESTINATION ${CATKIN_GLOBAL_PYTHON_DESTINATION}
        PATTERN __pycache__ EXCLUDE)
install(DIRECTORY config firmware launch DESTINATION ${CATKIN_PACKAGE_SHARE_DESTINATION})
