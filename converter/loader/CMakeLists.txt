p2p_layer(loader p2p_base p2p_plugin_header ${CMAKE_DL_LIBS})
target_compile_definitions(p2p_loader PRIVATE PLUGINS_IN_PREFIX="${P2P_PLUGIN_DIR}")
