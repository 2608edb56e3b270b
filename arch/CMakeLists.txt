add_library(p2p_plugin_header INTERFACE)
add_library(perf2pprof::plugin ALIAS p2p_plugin_header)
target_include_directories(p2p_plugin_header INTERFACE ${CMAKE_CURRENT_SOURCE_DIR})
include(cmake/perf2pprofPlugin.cmake)
