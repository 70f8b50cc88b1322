# The library, and the C++ tests that press it hardest, under a sanitizer. See ./run.
cmake_minimum_required(VERSION 3.24)
project(monofold_sanitized LANGUAGES CXX)

set(SANITIZE address,undefined CACHE STRING "What -fsanitize gets")
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
add_compile_options(-fsanitize=${SANITIZE} -fno-sanitize-recover=all -g1)
add_link_options(-fsanitize=${SANITIZE})
if(MONOFOLD_ONLY_OPERATORS AND SANITIZE MATCHES address AND CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  # This quick build takes longer than its tests. A null pointer crashes without help.
  add_compile_options(--param=asan-instrumentation-with-call-threshold=0
                      -fno-sanitize-address-use-after-scope -fno-sanitize=null,vptr)
endif()

get_filename_component(root ../.. ABSOLUTE)
add_subdirectory(${root} monofold)

include(../googletest.cmake)
file(GLOB support CONFIGURE_DEPENDS ../cpp/support/*.cpp)
add_executable(sanitized_test ${support} ../cpp/fuzz_test.cpp ../cpp/load_test.cpp)
target_include_directories(sanitized_test PRIVATE ../cpp ${root}/examples ${root}/src)
target_link_libraries(sanitized_test PRIVATE monofold::same_bits GTest::gtest_main ${CMAKE_DL_LIBS})

# Most files take less time than the headers that they include.
get_target_property(sources monofold SOURCES)
# The two tests call none of these.
set(unused ${sources})
list(FILTER unused INCLUDE REGEX "src/(elementwise|matmul|rowwise|sample)/|recurrence_gradient")
set_source_files_properties(${unused} TARGET_DIRECTORY monofold PROPERTIES HEADER_FILE_ONLY ON)
set_source_files_properties(${sources} TARGET_DIRECTORY monofold
                            PROPERTIES SKIP_UNITY_BUILD_INCLUSION OFF)
set_target_properties(monofold sanitized_test PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
if(NOT MONOFOLD_ONLY_OPERATORS)
  set_target_properties(monofold PROPERTIES UNITY_BUILD_BATCH_SIZE 16)
endif()
