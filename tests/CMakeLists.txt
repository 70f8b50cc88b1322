include(googletest.cmake)

# For host code that includes the kernels. These headers come before the library's own.
configure_file(emulator/device/intrinsics.cuh emulated/monofold/detail/device/intrinsics.cuh COPYONLY)
configure_file(emulator/device/load.cuh emulated/monofold/detail/nvcc/load.cuh COPYONLY)
configure_file(emulator/device/runtime.hpp emulated/monofold/emulator/runtime.hpp COPYONLY)
add_library(emulated_headers INTERFACE)
target_include_directories(emulated_headers INTERFACE
  ${CMAKE_CURRENT_BINARY_DIR}/emulated ${PROJECT_SOURCE_DIR}/include)
target_compile_definitions(emulated_headers INTERFACE
  MONOFOLD_EMULATED_ARCH=90 MONOFOLD_COMPILES_KERNELS __host__= __device__=)

add_subdirectory(emulator)
add_subdirectory(cpp)
add_subdirectory(nvcc)
add_subdirectory(compile)

foreach(sanitizer address thread)
  add_test(NAME ${sanitizer}_sanitizer
           COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/sanitizers/run ${sanitizer} ${PROJECT_BINARY_DIR})
  # The longest tests start first.
  set_tests_properties(${sanitizer}_sanitizer PROPERTIES COST 100)
endforeach()

# Never built: it gives clang-tidy one command that covers every header, the kernels' too.
file(GLOB_RECURSE headers CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/include
     ${PROJECT_SOURCE_DIR}/include/*)
list(TRANSFORM headers REPLACE "(.+)" "#include <\\1>\n")
list(JOIN headers "" includes)
file(CONFIGURE OUTPUT all_headers.cpp CONTENT "${includes}")
add_library(all_headers OBJECT EXCLUDE_FROM_ALL all_headers.cpp)
target_link_libraries(all_headers PRIVATE emulated_headers)
