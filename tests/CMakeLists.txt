pkg_check_modules(cmocka REQUIRED IMPORTED_TARGET cmocka)

# unit/LAYER/NAME.c is a cmocka program that tests converter/LAYER.
file(GLOB unit_tests CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/unit unit/*/*.c)
foreach(source ${unit_tests})
	get_filename_component(layer ${source} DIRECTORY)
	get_filename_component(name ${source} NAME_WE)
	set(target unit_${layer}_${name})
	add_executable(${target} unit/${source})
	target_link_libraries(${target} p2p_${layer} PkgConfig::cmocka)
	set_target_properties(${target} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
	add_test(NAME unit/${layer}/${name} COMMAND ${target})
endforeach()

# Debian's interpreter, because it is the one that sees Debian's pytest.
find_program(P2P_PYTHON python3 HINTS /usr/bin REQUIRED)

# test_TOPIC.py runs the built program from the outside.
file(GLOB end_to_end_tests CONFIGURE_DEPENDS test_*.py)
foreach(source ${end_to_end_tests})
	get_filename_component(name ${source} NAME_WE)
	string(REGEX REPLACE "^test_" "end-to-end/" name ${name})
	add_test(NAME ${name} COMMAND ${P2P_PYTHON} -m pytest -q -p no:cacheprovider ${source})
	set_tests_properties(${name} PROPERTIES ENVIRONMENT P2P_BUILD=${PROJECT_BINARY_DIR} TIMEOUT 600)
endforeach()
# The longest start first, so that no core is left idle at the end.
set_tests_properties(end-to-end/go end-to-end/disassembly end-to-end/installation
	end-to-end/faults_shortages PROPERTIES COST 100)

add_subdirectory(arch)
add_subdirectory(fuzz)
add_subdirectory(faults)
