option(P2P_WERROR "Treat compiler warnings as errors" OFF)
set(P2P_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

add_compile_definitions(_GNU_SOURCE _FILE_OFFSET_BITS=64)
add_compile_options(-Wall -Wextra -Wconversion -Wshadow -Wstrict-prototypes -Wmissing-prototypes
	-Wformat=2 -ffile-prefix-map=${PROJECT_SOURCE_DIR}/=)
if(P2P_WERROR)
	add_compile_options(-Werror)
endif()
if(P2P_SANITIZE)
	add_compile_options(-fsanitize=${P2P_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
	add_link_options(-fsanitize=${P2P_SANITIZE})
endif()

# Only the program is optimized across its layers, which gains a few percent. The objects hold plain
# code too, so that the many tests link quickly; clang 14 cannot do that.
if(CMAKE_C_COMPILER_ID STREQUAL GNU AND NOT P2P_SANITIZE AND NOT CMAKE_BUILD_TYPE STREQUAL Debug)
	set(P2P_LTO -flto=auto)
	set(P2P_LTO_OBJECTS -flto -ffat-lto-objects)
	if(CMAKE_BUILD_TYPE MATCHES "^Rel")
		# Merged loads would stall on fields that have just been stored one by one.
		list(APPEND P2P_LTO_OBJECTS -O3 -fno-tree-slp-vectorize)
	endif()
	add_link_options(-fno-lto)
endif()
