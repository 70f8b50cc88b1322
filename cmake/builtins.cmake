# Gives each header in ops/ a source file of its own, and lists their names in builtin_names.hpp.
set(MONOFOLD_ONLY_OPERATORS "" CACHE STRING "Build only these operators, for a quick rebuild")
mark_as_advanced(MONOFOLD_ONLY_OPERATORS)

file(GLOB operator_headers CONFIGURE_DEPENDS include/monofold/ops/*.hpp)
set(builtin_sources "")
set(builtin_names "")
foreach(header IN LISTS operator_headers)
  get_filename_component(name ${header} NAME_WE)
  if(NOT MONOFOLD_ONLY_OPERATORS OR name IN_LIST MONOFOLD_ONLY_OPERATORS)
    configure_file(src/core/builtin.cpp.in builtins/${name}.cpp @ONLY)
    list(APPEND builtin_sources ${PROJECT_BINARY_DIR}/builtins/${name}.cpp)
    string(APPEND builtin_names " X(${name})")
  endif()
endforeach()
file(CONFIGURE OUTPUT builtins/builtin_names.hpp
     CONTENT "#pragma once\n#define MONOFOLD_BUILTINS(X)${builtin_names}\n")
