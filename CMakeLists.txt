cmake_minimum_required(VERSION 3.22)
project(perf2pprof VERSION 0.1.0 LANGUAGES C
	DESCRIPTION "Convert Linux perf recordings to pprof profiles")

if(NOT CMAKE_BUILD_TYPE)
	set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Build type" FORCE)
endif()

include(GNUInstallDirs)
find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)

pkg_check_modules(test_library QUIET cmocka)
option(BUILD_TESTING "Build the tests; by default, if cmocka is installed" ${test_library_FOUND})

# The build tree has the shape of an installation, so one relative path finds the plugins in both.
set(P2P_PLUGIN_DIR lib/perf2pprof)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

include(cmake/CompilerFlags.cmake)

add_subdirectory(arch)
add_subdirectory(plugins)
add_subdirectory(proto)
add_subdirectory(converter)
add_subdirectory(step)
include(cmake/Packaging.cmake)
if(BUILD_TESTING)
	enable_testing()
	add_subdirectory(tests)
endif()
