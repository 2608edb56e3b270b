pkg_check_modules(probe_libraries REQUIRED IMPORTED_TARGET libdw libelf)

# It is built beside the converter, where it finds the same plugins.
add_executable(plugin-probe probe.c libdw_rule.c)
target_link_libraries(plugin-probe p2p_plugin_check PkgConfig::probe_libraries)
add_dependencies(plugin-probe p2p_plugins)
