# The command, with resources that run out on request. It finds the plugins as the converter does.
add_executable(starved starved.c scarcity.c)
target_link_libraries(starved p2p_cli ${CMAKE_DL_LIBS})
target_link_options(starved PRIVATE
	LINKER:--wrap=arena_new,--wrap=arena_copy,--wrap=arena_strdup
	LINKER:--wrap=mmap64,--wrap=open64,--wrap=opendir,--wrap=fopen64,--wrap=tep_parse_format,--wrap=dlclose)
add_dependencies(starved p2p_plugins)
