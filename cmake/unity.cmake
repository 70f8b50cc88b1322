# Most source files take less time than the headers that they include, so a clean build is quicker
# with a target's files in one translation unit. Their private names must then differ.
if(MONOFOLD_DEVELOP)
  set(unity_by_default OFF)
else()
  set(unity_by_default ON)
endif()
option(MONOFOLD_UNITY "Compile source files together; a rebuild is quicker without" ${unity_by_default})
# A parent project's choice would also join files that do not allow it.
set(CMAKE_UNITY_BUILD OFF)

function(compile_as_one)
  set_target_properties(${ARGN} PROPERTIES UNITY_BUILD ${MONOFOLD_UNITY} UNITY_BUILD_BATCH_SIZE 0)
endfunction()
