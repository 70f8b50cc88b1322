file(GLOB support CONFIGURE_DEPENDS support/*.cpp)
add_library(device_test OBJECT ${support})
target_link_libraries(device_test PUBLIC monofold GTest::gtest ${CMAKE_DL_LIBS})
target_include_directories(device_test PUBLIC
  . ${PROJECT_SOURCE_DIR}/examples ${PROJECT_SOURCE_DIR}/src)
target_compile_options(device_test PRIVATE -O0 ${MONOFOLD_WARNINGS})

file(GLOB sources CONFIGURE_DEPENDS *_test.cpp)
add_executable(monofold_test ${sources})
target_link_libraries(monofold_test PRIVATE device_test GTest::gtest_main)
# The tests take longer to compile than to run, and their arithmetic must be as exact as the library's.
target_compile_options(monofold_test PRIVATE
  -O0 -ffp-contract=off -fno-strict-aliasing ${MONOFOLD_WARNINGS})
compile_as_one(monofold_test)

add_test(NAME cpp COMMAND monofold_test --gtest_brief=1)
add_emulated_test(cpp_emulated $<TARGET_FILE:monofold_test> --gtest_filter=*/gpu)
# The oldest GPU has no clusters and little shared memory, so it gets other plans.
add_emulated_test(cpp_emulated_sm_75 $<TARGET_FILE:monofold_test>
                  --gtest_filter=RealData.*/gpu:Streams.*/gpu)
set_tests_properties(cpp_emulated_sm_75 PROPERTIES ENVIRONMENT MONOFOLD_EMULATOR_ARCH=75)

find_path(cuda_headers cuda.h HINTS ENV CUDA_HOME ENV CUDA_PATH /usr/local/cuda
          PATH_SUFFIXES include)
if(cuda_headers)
  set_source_files_properties(driver_api_test.cpp PROPERTIES
                              COMPILE_OPTIONS "-isystem;${cuda_headers}")
endif()
