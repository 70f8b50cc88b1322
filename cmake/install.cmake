# What find_package(monofold) needs.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/monofold)

set_target_properties(monofold_same_bits PROPERTIES EXPORT_NAME same_bits)
install(TARGETS monofold monofold_same_bits EXPORT monofold
        INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/monofold TYPE INCLUDE)
install(EXPORT monofold NAMESPACE monofold:: FILE monofold-targets.cmake DESTINATION ${package_folder})

write_basic_package_version_file(monofold-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES cmake/monofold-config.cmake ${PROJECT_BINARY_DIR}/monofold-config-version.cmake
        DESTINATION ${package_folder})
