find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module NumPy)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

file(GLOB bindings CONFIGURE_DEPENDS bindings/*.cpp)
nanobind_add_module(_core NOMINSIZE NB_SUPPRESS_WARNINGS ${bindings})
target_link_libraries(_core PRIVATE monofold Python::NumPy)
target_include_directories(_core PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_compile_definitions(_core PRIVATE MONOFOLD_VERSION="${PROJECT_VERSION}")
target_compile_options(_core PRIVATE ${MONOFOLD_WARNINGS})
target_link_options(_core PRIVATE LINKER:--exclude-libs,ALL)
install(TARGETS _core LIBRARY DESTINATION monofold)

# For development, the build folder holds a package that can be imported as it is.
if(MONOFOLD_DEVELOP)
  set(package ${CMAKE_CURRENT_BINARY_DIR}/monofold)
  set_target_properties(_core PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package})
  file(GLOB_RECURSE modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/monofold
       monofold/*.py monofold/*.json)
  foreach(module IN LISTS modules)
    get_filename_component(folder ${package}/${module} DIRECTORY)
    file(MAKE_DIRECTORY ${folder})
    file(RELATIVE_PATH source ${folder} ${CMAKE_CURRENT_SOURCE_DIR}/monofold/${module})
    file(CREATE_LINK ${source} ${package}/${module} SYMBOLIC)
  endforeach()
endif()
