# The command finds the rest relative to itself, in the build tree as in an installation.
set(step_dir share/perf2pprof/step)
file(GLOB files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}
	machines.ini program.c perf2pprof_step/*.py)
foreach(file ${files})
	get_filename_component(folder ${step_dir}/${file} DIRECTORY)
	configure_file(${file} ${PROJECT_BINARY_DIR}/${step_dir}/${file} COPYONLY)
	install(FILES ${file} DESTINATION ${folder})
endforeach()
configure_file(perf2pprof-step ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/perf2pprof-step COPYONLY)
install(PROGRAMS perf2pprof-step TYPE BIN)
