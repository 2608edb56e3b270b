cmake_minimum_required(VERSION 3.22)
project(example_plugin C)

find_package(perf2pprof REQUIRED)
perf2pprof_add_plugin(example plugin.c)
install(TARGETS example LIBRARY DESTINATION ${perf2pprof_PLUGIN_DIR})
