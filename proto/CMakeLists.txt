pkg_check_modules(protobuf_c REQUIRED IMPORTED_TARGET libprotobuf-c)
find_program(PROTOC_C protoc-c REQUIRED)

foreach(schema profile simpleperf)
	add_custom_command(OUTPUT ${schema}.pb-c.c ${schema}.pb-c.h
		COMMAND ${PROTOC_C} --proto_path=${CMAKE_CURRENT_SOURCE_DIR} --c_out=. ${schema}.proto
		DEPENDS ${schema}.proto)
endforeach()

add_library(p2p_proto STATIC profile.pb-c.c simpleperf.pb-c.c)
target_compile_options(p2p_proto PRIVATE -w) # generated code
target_include_directories(p2p_proto SYSTEM PUBLIC ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(p2p_proto PUBLIC PkgConfig::protobuf_c)
