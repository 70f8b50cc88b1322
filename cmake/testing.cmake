enable_testing()

# nvcc is optional. With it, the code that has operators of its own is also built for a GPU.
find_program(MONOFOLD_NVCC nvcc HINTS ENV CUDA_HOME ENV CUDA_PATH /usr/local/cuda PATH_SUFFIXES bin)
if(MONOFOLD_NVCC)
  set(CMAKE_CUDA_COMPILER ${MONOFOLD_NVCC})
  set(CMAKE_CUDA_ARCHITECTURES 75 CACHE STRING "Newer GPUs run the PTX that comes with this")
  set(CMAKE_CUDA_STANDARD 20)
  enable_language(CUDA)
  set(MONOFOLD_NVCC_FLAGS -Xcompiler=-O0 $<$<BOOL:${MONOFOLD_WERROR}>:-Werror=all-warnings>)
endif()

# A test whose command runs with the kernel emulator in place of a GPU.
function(add_emulated_test name)
  add_test(NAME ${name}
           COMMAND ${PROJECT_SOURCE_DIR}/tests/emulator/run ${PROJECT_BINARY_DIR} ${ARGN})
endfunction()
