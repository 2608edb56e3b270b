# p2p_plugin(FAMILY [LIBRARY...]): makes FAMILY.so from the sources in the folder FAMILY, with only
# what an installation gives to any plugin.
function(p2p_plugin family)
	file(GLOB sources CONFIGURE_DEPENDS ${family}/*.c)
	perf2pprof_add_plugin(plugin_${family} ${sources})
	target_link_libraries(plugin_${family} PRIVATE ${ARGN})
	set_target_properties(plugin_${family} PROPERTIES OUTPUT_NAME ${family}
		LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${P2P_PLUGIN_DIR})
	install(TARGETS plugin_${family} LIBRARY DESTINATION ${P2P_PLUGIN_DIR})
	add_dependencies(p2p_plugins plugin_${family})
endfunction()

add_custom_target(p2p_plugins)

find_library(ZYDIS_LIBRARY Zydis REQUIRED)

p2p_plugin(x86 ${ZYDIS_LIBRARY})
p2p_plugin(arm)
p2p_plugin(loongarch)
p2p_plugin(mips)
p2p_plugin(ppc64)
p2p_plugin(riscv)
p2p_plugin(s390)
