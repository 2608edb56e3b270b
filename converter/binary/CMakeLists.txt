pkg_check_modules(binary_libraries REQUIRED IMPORTED_TARGET libelf libdw libdeflate libisal libzstd
	liblzma)
pkg_check_modules(debuginfod REQUIRED libdebuginfod) # only its header: it is loaded on request
p2p_layer(binary p2p_base p2p_loader PkgConfig::binary_libraries ${CMAKE_DL_LIBS})
