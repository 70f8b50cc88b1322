add_executable(compile_kernel compile_kernel.cpp)
target_link_libraries(compile_kernel PRIVATE monofold)
target_include_directories(compile_kernel PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_compile_options(compile_kernel PRIVATE ${MONOFOLD_WARNINGS})
