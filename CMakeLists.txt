cmake_minimum_required(VERSION 3.24)
project(monofold VERSION 0.1.0 LANGUAGES CXX)

option(MONOFOLD_PYTHON "Build the Python module" OFF)
option(MONOFOLD_DEVELOP "Build the tests and examples, with warnings on" OFF)
option(MONOFOLD_WERROR "With MONOFOLD_DEVELOP, make warnings errors" ON)
option(MONOFOLD_INSTALL "Install the library, its headers and its CMake package" ${PROJECT_IS_TOP_LEVEL})
include(cmake/unity.cmake)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
if(MONOFOLD_DEVELOP)
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
  set(MONOFOLD_WARNINGS -Wall -Wextra -Wshadow $<$<BOOL:${MONOFOLD_WERROR}>:-Werror>)
endif()

file(GLOB_RECURSE kernel_headers CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/include
     include/monofold/core/* include/monofold/detail/* include/monofold/dtype.hpp include/monofold/ops/*)
list(FILTER kernel_headers EXCLUDE REGEX "/nvcc/")
list(TRANSFORM kernel_headers PREPEND ${PROJECT_SOURCE_DIR}/include/ OUTPUT_VARIABLE kernel_header_paths)
add_custom_command(
  OUTPUT embedded_headers.cpp
  COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR}/include "-DHEADERS=${kernel_headers}"
          -DOUTPUT=embedded_headers.cpp -P ${PROJECT_SOURCE_DIR}/cmake/embed_headers.cmake
  DEPENDS ${kernel_header_paths} cmake/embed_headers.cmake
  VERBATIM)

include(cmake/builtins.cmake)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.cpp)
list(FILTER sources EXCLUDE REGEX "src/simd/")
add_library(monofold ${sources} ${builtin_sources} embedded_headers.cpp)
add_library(monofold::monofold ALIAS monofold)
set_target_properties(monofold PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_compile_features(monofold PUBLIC cxx_std_20)
target_include_directories(monofold PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                    PRIVATE src ${PROJECT_BINARY_DIR}/builtins)
compile_as_one(monofold)
# The CPU's loops stay apart, so that what is inlined in them does not depend on the rest.
file(GLOB cpu_sources src/*/cpu*.cpp src/runtime/cpu/*.cpp)
set_source_files_properties(${cpu_sources} ${builtin_sources} embedded_headers.cpp
                            PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
# GCC would copy shapes and strides with `rep movs`, whose start costs a small call a tenth.
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  set(MONOFOLD_SHORT_COPIES -mstringop-strategy=libcall)
endif()
# The same bits on every CPU: no fused multiply-adds and no reordering, whatever the parent sets.
# Without traps, loops that select a result vectorise. They may raise more of the flags that
# range_flags.hpp reads, which costs a second pass and changes no bit.
target_compile_options(monofold PRIVATE -ffp-contract=off -fno-fast-math -fno-trapping-math
                                        -fno-math-errno
                                        -fno-strict-aliasing -fno-semantic-interposition
                                        ${MONOFOLD_WARNINGS} ${MONOFOLD_SHORT_COPIES})
find_package(Threads REQUIRED)
target_link_libraries(monofold PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
include(cmake/simd.cmake)

# For code that has operators of its own, which need the same of their compiler.
add_library(monofold_same_bits INTERFACE)
add_library(monofold::same_bits ALIAS monofold_same_bits)
target_link_libraries(monofold_same_bits INTERFACE monofold)
target_compile_options(monofold_same_bits INTERFACE
  "$<$<COMPILE_LANGUAGE:CXX>:-ffp-contract=off;-fno-fast-math>"
  "$<$<COMPILE_LANGUAGE:CUDA>:--fmad=false;--extended-lambda;-Xcompiler=-ffp-contract=off>")

if(MONOFOLD_INSTALL)
  include(cmake/install.cmake)
endif()
if(MONOFOLD_PYTHON)
  add_subdirectory(python)
endif()
if(MONOFOLD_DEVELOP)
  include(cmake/testing.cmake)
  add_subdirectory(examples)
  add_subdirectory(tests)
endif()
