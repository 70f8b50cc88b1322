file(GLOB sources CONFIGURE_DEPENDS *_test.cpp support/*.cpp)
add_executable(monofold_test ${sources})
target_link_libraries(monofold_test PRIVATE monofold GTest::gtest_main ${CMAKE_DL_LIBS})
target_include_directories(monofold_test PRIVATE
  . ${PROJECT_SOURCE_DIR}/examples ${PROJECT_SOURCE_DIR}/src)
# The tests take longer to compile than to run, and their arithmetic must be as exact as the library's.
target_compile_options(monofold_test PRIVATE
  -O0 -ffp-contract=off -fno-strict-aliasing ${MONOFOLD_WARNINGS})

add_test(NAME cpp COMMAND monofold_test --gtest_brief=1)
add_emulated_test(cpp_emulated $<TARGET_FILE:monofold_test> --gtest_filter=*/gpu)
# The oldest GPU has no clusters and little shared memory, so it gets other plans.
add_emulated_test(cpp_emulated_sm_75 $<TARGET_FILE:monofold_test>
                  --gtest_filter=GeneralOperator.*/gpu:RealData.*/gpu:Streams.*/gpu)
set_tests_properties(cpp_emulated_sm_75 PROPERTIES ENVIRONMENT MONOFOLD_EMULATOR_ARCH=75)

find_path(cuda_headers cuda.h HINTS ENV CUDA_HOME ENV CUDA_PATH /usr/local/cuda
          PATH_SUFFIXES include)
if(cuda_headers)
  set_source_files_properties(driver_api_test.cpp PROPERTIES
                              COMPILE_OPTIONS "-isystem;${cuda_headers}")
endif()
