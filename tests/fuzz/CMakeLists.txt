option(P2P_LIBFUZZER "Link the fuzz targets with libFuzzer, not as programs that replay files" OFF)
set(seeds ${CMAKE_CURRENT_BINARY_DIR}/seeds)

add_library(fuzz_harness STATIC harness.c conversion.c)
target_include_directories(fuzz_harness PUBLIC .)
target_compile_definitions(fuzz_harness PUBLIC SEED_FOLDER="${seeds}")
target_link_libraries(fuzz_harness PUBLIC p2p_cli)
target_link_options(fuzz_harness PUBLIC LINKER:--wrap=mmap64,--wrap=munmap)
add_dependencies(fuzz_harness p2p_plugins)
if(P2P_LIBFUZZER)
	target_link_options(fuzz_harness PUBLIC -fsanitize=fuzzer -rdynamic)
else()
	target_sources(fuzz_harness PRIVATE replay.c)
endif()

add_test(NAME fuzz/seeds COMMAND ${P2P_PYTHON} -B -m fuzz.seeds ${seeds}
	WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}/tests)
set_tests_properties(fuzz/seeds PROPERTIES FIXTURES_SETUP fuzz_seeds)

# They are built beside the converter, where they find the same plugins.
file(GLOB targets CONFIGURE_DEPENDS targets/*.c)
foreach(source ${targets})
	get_filename_component(name ${source} NAME_WE)
	add_executable(fuzz-${name} ${source})
	target_link_libraries(fuzz-${name} fuzz_harness)
	file(GLOB regressions CONFIGURE_DEPENDS regressions/${name})
	add_test(NAME fuzz/${name} COMMAND fuzz-${name} ${seeds}/${name} ${regressions})
	set_tests_properties(fuzz/${name} PROPERTIES FIXTURES_REQUIRED fuzz_seeds)
endforeach()
