# Stand-ins for the CUDA driver and NVRTC, which run the real kernels on a CPU. See ./run.
set(output_dir ${PROJECT_BINARY_DIR}/emulator)

# Kernels are built by GCC, whose sanitizer can be preloaded, whatever builds the rest.
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  set(kernel_compiler ${CMAKE_CXX_COMPILER})
else()
  find_program(kernel_compiler g++ REQUIRED)
endif()

function(ask_kernel_compiler variable question)
  execute_process(COMMAND ${kernel_compiler} ${question} OUTPUT_VARIABLE answer
                  OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  set(${variable} "${answer}" PARENT_SCOPE)
endfunction()

ask_kernel_compiler(kernel_compiler_version -dumpfullversion)
ask_kernel_compiler(asan_library -print-file-name=libasan.so)
if(NOT IS_ABSOLUTE ${asan_library})
  message(FATAL_ERROR "The kernel emulator needs libasan, which ${kernel_compiler} lacks.")
endif()

# The sanitizer intercepts exceptions, which works only if the C++ library is there at start-up.
# Named without a path, it is the one that the program itself would have loaded.
file(WRITE ${output_dir}/preload.txt "${asan_library}:libstdc++.so.6")

file(READ device/intrinsics.cuh intrinsics_header)
file(READ device/runtime.hpp runtime_header)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS
             device/intrinsics.cuh device/runtime.hpp)
configure_file(nvrtc/configuration.hpp.in configuration.hpp @ONLY)

add_library(emulated_driver SHARED
  driver/capture.cpp driver/device.cpp driver/graph.cpp driver/launch.cpp driver/memory.cpp
  driver/stream.cpp machine/buffer.cpp machine/fibre.cpp machine/grid.cpp machine/grid_sync.cpp
  machine/runtime.cpp)
set_target_properties(emulated_driver PROPERTIES OUTPUT_NAME cuda SOVERSION 1)
target_link_libraries(emulated_driver PRIVATE ${CMAKE_DL_LIBS})
# It runs on the fibres' stacks, and its speed is the tests' speed, whatever the build type.
target_compile_options(emulated_driver PRIVATE -O2 -fno-sanitize=all -fno-lto)

add_library(emulated_nvrtc SHARED nvrtc/host_compiler.cpp nvrtc/nvrtc.cpp)
set_target_properties(emulated_nvrtc PROPERTIES OUTPUT_NAME nvrtc-emulated)
target_include_directories(emulated_nvrtc PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
add_dependencies(emulated_nvrtc emulated_driver)

add_custom_target(emulator DEPENDS emulated_driver emulated_nvrtc)

add_executable(emulator_test tests/driver_test.cpp tests/kernel_test.cpp)
target_link_libraries(emulator_test PRIVATE emulated_driver emulated_nvrtc GTest::gtest_main)
target_compile_definitions(emulator_test PRIVATE
  MONOFOLD_INCLUDE_DIR="${PROJECT_SOURCE_DIR}/include"
  MONOFOLD_TEST_KERNELS="${CMAKE_CURRENT_SOURCE_DIR}/tests/kernels.cuh")
add_test(NAME emulator
         COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run ${PROJECT_BINARY_DIR} $<TARGET_FILE:emulator_test>)

foreach(target emulated_driver emulated_nvrtc emulator_test)
  target_compile_features(${target} PRIVATE cxx_std_20)
  target_compile_options(${target} PRIVATE -Wall -Wextra -Werror)
  target_include_directories(${target} PRIVATE
    . ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
  compile_as_one(${target})
  set_target_properties(${target} PROPERTIES
    CXX_VISIBILITY_PRESET hidden
    LIBRARY_OUTPUT_DIRECTORY ${output_dir}
    RUNTIME_OUTPUT_DIRECTORY ${output_dir})
endforeach()
