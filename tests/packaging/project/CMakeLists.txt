# A user's project. It names no C++ standard, since monofold's targets bring theirs.
cmake_minimum_required(VERSION 3.24)
project(outside LANGUAGES CXX)

if(MONOFOLD_SOURCE)
  add_subdirectory(${MONOFOLD_SOURCE} monofold)
else()
  find_package(monofold 0.1 REQUIRED)
endif()

add_executable(program program.cc)
target_link_libraries(program PRIVATE monofold::monofold monofold::same_bits)
install(TARGETS program)
