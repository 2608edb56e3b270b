# perf2pprof_add_plugin(NAME SOURCE...): builds the plugin NAME.so.
#
# Only p2p_plugin_v1 is exported. A symbol that no library defines fails the link, rather than the
# load; clang's sanitizers leave their own undefined, so such builds go without that check.
function(perf2pprof_add_plugin name)
	add_library(${name} MODULE ${ARGN})
	target_link_libraries(${name} PRIVATE perf2pprof::kit)
	set_target_properties(${name} PROPERTIES PREFIX "" SUFFIX .so
		C_VISIBILITY_PRESET hidden CXX_VISIBILITY_PRESET hidden)
	get_target_property(options ${name} COMPILE_OPTIONS)
	if(NOT "${options} ${CMAKE_C_FLAGS} ${CMAKE_CXX_FLAGS}" MATCHES "-fsanitize")
		target_link_options(${name} PRIVATE LINKER:--no-undefined)
	endif()
endfunction()
