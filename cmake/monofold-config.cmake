# Defines monofold::monofold, and monofold::same_bits for code that has operators of its own.
include(CMakeFindDependencyMacro)
find_dependency(Threads)
include(${CMAKE_CURRENT_LIST_DIR}/monofold-targets.cmake)
