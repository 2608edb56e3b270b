pkg_check_modules(protobuf_c REQUIRED IMPORTED_TARGET libprotobuf-c)
find_program(PROTOC_C protoc-c REQUIRED)

add_custom_command(OUTPUT profile.pb-c.c profile.pb-c.h
	COMMAND ${PROTOC_C} --proto_path=${CMAKE_CURRENT_SOURCE_DIR} --c_out=. profile.proto
	DEPENDS profile.proto)

add_library(p2p_proto STATIC profile.pb-c.c)
target_compile_options(p2p_proto PRIVATE -w) # generated code
target_include_directories(p2p_proto SYSTEM PUBLIC ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(p2p_proto PUBLIC PkgConfig::protobuf_c)
