# p2p_layer(NAME [LIBRARY...]): makes the library p2p_NAME from the sources in and below this folder.
function(p2p_layer name)
	file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
	list(FILTER sources EXCLUDE REGEX "/main\\.c$")
	add_library(p2p_${name} STATIC ${sources})
	target_include_directories(p2p_${name} PUBLIC ${PROJECT_SOURCE_DIR}/converter)
	target_compile_options(p2p_${name} PRIVATE ${P2P_LTO_OBJECTS})
	target_link_libraries(p2p_${name} PUBLIC ${ARGN})
endfunction()

# A layer may use only those before it. ./dev lint checks that, by this list.
foreach(layer base perfdata loader binary timeline unwind symbolize events profile formats
		joining summing scanning naming reporting convert plugin_check cli)
	add_subdirectory(${layer})
endforeach()
