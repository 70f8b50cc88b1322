include(FetchContent)
set(INSTALL_GTEST OFF)
FetchContent_Declare(GTest GIT_REPOSITORY https://github.com/google/googletest.git GIT_TAG v1.15.2
                     GIT_SHALLOW ON FIND_PACKAGE_ARGS)
FetchContent_MakeAvailable(GTest)

add_subdirectory(emulator)
add_subdirectory(cpp)
add_subdirectory(compile)

# Never built: it gives clang-tidy one command that covers every header, the kernels' too.
file(GLOB_RECURSE headers CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/include
     ${PROJECT_SOURCE_DIR}/include/*)
list(TRANSFORM headers REPLACE "(.+)" "#include <\\1>\n")
list(JOIN headers "" includes)
file(CONFIGURE OUTPUT all_headers.cpp CONTENT "${includes}")
configure_file(emulator/device/intrinsics.cuh emulated/monofold/cuda/intrinsics.cuh COPYONLY)
configure_file(emulator/device/runtime.hpp emulated/monofold/emulator/runtime.hpp COPYONLY)
add_library(all_headers OBJECT EXCLUDE_FROM_ALL all_headers.cpp)
target_include_directories(all_headers PRIVATE
  ${CMAKE_CURRENT_BINARY_DIR}/emulated ${PROJECT_SOURCE_DIR}/include)
target_compile_definitions(all_headers PRIVATE MONOFOLD_EMULATED_ARCH=90)
