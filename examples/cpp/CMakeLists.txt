# jaxdepot export ekf@stable --to programs
# cmake -S examples/cpp -B build -DPROGRAMS=$PWD/programs && cmake --build build && build/control_loop
cmake_minimum_required(VERSION 3.16)
project(control_loop CXX)

set(PROGRAMS "${CMAKE_BINARY_DIR}/programs" CACHE PATH "The folder that `jaxdepot export` wrote")

add_library(ekf SHARED IMPORTED)
set_target_properties(ekf PROPERTIES
  IMPORTED_LOCATION "${PROGRAMS}/libekf.so"
  IMPORTED_SONAME libekf.so
  INTERFACE_INCLUDE_DIRECTORIES "${PROGRAMS}")

add_executable(control_loop control_loop.cpp)
target_compile_features(control_loop PRIVATE cxx_std_17)
target_compile_options(control_loop PRIVATE -Wall -Wextra -Wpedantic -Werror)
target_link_libraries(control_loop PRIVATE ekf)
