p2p_layer(cli p2p_formats p2p_convert p2p_plugin_check)
target_compile_definitions(p2p_cli PRIVATE PROGRAM_VERSION="${PROJECT_VERSION}")

add_executable(perf2pprof main.c)
target_link_libraries(perf2pprof p2p_cli)
target_link_options(perf2pprof PRIVATE ${P2P_LTO})
add_dependencies(perf2pprof p2p_plugins)
install(TARGETS perf2pprof)
