add_library(p2p_plugin_header INTERFACE)
add_library(perf2pprof::plugin ALIAS p2p_plugin_header)
target_include_directories(p2p_plugin_header INTERFACE ${CMAKE_CURRENT_SOURCE_DIR})

file(GLOB kit_sources CONFIGURE_DEPENDS kit/*.c)
add_library(p2p_kit STATIC ${kit_sources})
add_library(perf2pprof::kit ALIAS p2p_kit)
target_link_libraries(p2p_kit PUBLIC p2p_plugin_header)
set_target_properties(p2p_kit PROPERTIES OUTPUT_NAME perf2pprof-kit
	ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib
	POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden)
include(cmake/perf2pprofPlugin.cmake)

# The kit finds everything relative to itself, so that an installation can be moved.
include(CMakePackageConfigHelpers)
set(cmake_dir lib/cmake/perf2pprof)
configure_package_config_file(cmake/perf2pprofConfig.cmake.in perf2pprofConfig.cmake
	INSTALL_DESTINATION ${cmake_dir} PATH_VARS CMAKE_INSTALL_INCLUDEDIR P2P_PLUGIN_DIR)
write_basic_package_version_file(perf2pprofConfigVersion.cmake
	COMPATIBILITY AnyNewerVersion)
file(RELATIVE_PATH include_from_prefix ${CMAKE_INSTALL_PREFIX} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(perf2pprof.pc.in perf2pprof.pc @ONLY)

install(DIRECTORY perf2pprof TYPE INCLUDE)
install(TARGETS p2p_kit ARCHIVE DESTINATION lib)
install(FILES cmake/perf2pprofPlugin.cmake ${CMAKE_CURRENT_BINARY_DIR}/perf2pprofConfig.cmake
	${CMAKE_CURRENT_BINARY_DIR}/perf2pprofConfigVersion.cmake DESTINATION ${cmake_dir})
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/perf2pprof.pc DESTINATION lib/pkgconfig)
configure_file(mnemonics.txt ${PROJECT_BINARY_DIR}/${P2P_PLUGIN_DIR}/mnemonics.txt COPYONLY)
install(FILES mnemonics.txt DESTINATION ${P2P_PLUGIN_DIR})
install(DIRECTORY template example DESTINATION ${CMAKE_INSTALL_DATADIR}/perf2pprof)

# Built only so that they are held to the project's warnings and checks.
perf2pprof_add_plugin(plugin_template template/plugin.c)
perf2pprof_add_plugin(plugin_example example/mips64.c)
