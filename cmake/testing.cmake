enable_testing()

# A test whose command runs with the kernel emulator in place of a GPU.
function(add_emulated_test name)
  add_test(NAME ${name}
           COMMAND ${PROJECT_SOURCE_DIR}/tests/emulator/run ${PROJECT_BINARY_DIR} ${ARGN})
endfunction()
