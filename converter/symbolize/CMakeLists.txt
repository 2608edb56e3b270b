pkg_check_modules(libdw REQUIRED IMPORTED_TARGET libdw)
find_library(IBERTY_LIBRARY iberty REQUIRED)
p2p_layer(symbolize p2p_binary PkgConfig::libdw ${IBERTY_LIBRARY})
