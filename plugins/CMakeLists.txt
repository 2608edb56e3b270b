# p2p_plugin(FAMILY [LIBRARY...]): makes FAMILY.so from the sources in the folder FAMILY.
function(p2p_plugin family)
	file(GLOB sources CONFIGURE_DEPENDS ${family}/*.c)
	perf2pprof_add_plugin(plugin_${family} ${sources})
	target_link_libraries(plugin_${family} PRIVATE p2p_plugin_common ${ARGN})
	set_target_properties(plugin_${family} PROPERTIES OUTPUT_NAME ${family}
		LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${P2P_PLUGIN_DIR})
	install(TARGETS plugin_${family} LIBRARY DESTINATION ${P2P_PLUGIN_DIR})
	add_dependencies(p2p_plugins plugin_${family})
endfunction()

add_custom_target(p2p_plugins)

file(GLOB common_sources CONFIGURE_DEPENDS common/*.c)
add_library(p2p_plugin_common STATIC ${common_sources})
target_include_directories(p2p_plugin_common PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(p2p_plugin_common PUBLIC p2p_plugin_header)
set_target_properties(p2p_plugin_common PROPERTIES
	POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden)

find_library(ZYDIS_LIBRARY Zydis REQUIRED)

p2p_plugin(x86 ${ZYDIS_LIBRARY})
p2p_plugin(arm)
p2p_plugin(ppc64)
p2p_plugin(riscv)
p2p_plugin(s390)
