# Compiles the vector loops once for each instruction set. A build with wider instructions gets
# another name for the namespace, so that it shares no inline function with the rest of the library.

include(CheckCXXCompilerFlag)
# GCC copies structs of vectors in 16-byte pieces, and loading a whole vector then stalls.
check_cxx_compiler_flag(-mmove-max=256 MONOFOLD_HAS_MOVE_MAX)
# GCC otherwise gives up on vectorising an operator with more than a few branches, or adds its own.
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  set_property(SOURCE ${builtin_sources} PROPERTY COMPILE_OPTIONS
               --param=max-tree-if-conversion-phi-args=64 -fno-tree-pre)
endif()

function(add_simd_loops isa table bytes)
  set(target monofold_${isa})
  add_library(${target} OBJECT src/simd/loops.cpp)
  # Loads and stores bound the moves, so AVX-512 takes those of AVX2.
  if(bytes LESS 64)
    target_sources(${target} PRIVATE src/simd/moves.cpp)
  endif()
  set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE ON
                                             INTERPROCEDURAL_OPTIMIZATION OFF)
  target_include_directories(${target} PRIVATE include src)
  target_compile_definitions(${target} PRIVATE monofold=${target} MONOFOLD_TABLE=${table}
                                               MONOFOLD_MOVES=${table}Moves
                                               MONOFOLD_VECTOR_BYTES=${bytes})
  # The loops are vectorised and unrolled as written, so -O3 would only take longer.
  target_compile_options(${target} PRIVATE $<TARGET_PROPERTY:monofold,COMPILE_OPTIONS>
                                           $<$<CONFIG:Release>:-O2> ${ARGN})
  if(MONOFOLD_HAS_MOVE_MAX)
    math(EXPR bits "8 * ${bytes}")
    target_compile_options(${target} PRIVATE -mmove-max=${bits} -mstore-max=${bits})
  endif()
  target_sources(monofold PRIVATE $<TARGET_OBJECTS:${target}>)
endfunction()

add_simd_loops(baseline kBaseline 16)
# A quick build of a few operators does without the wider ones.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64" AND NOT MONOFOLD_ONLY_OPERATORS)
  set(avx2 -mavx2 -mfma -mf16c -mbmi -mbmi2)
  add_simd_loops(avx2 kAvx2 32 ${avx2})
  add_simd_loops(avx512 kAvx512 64 ${avx2} -mavx512f -mavx512bw -mavx512dq -mavx512vl)
  target_compile_definitions(monofold PRIVATE MONOFOLD_WIDE_VECTORS)
endif()
