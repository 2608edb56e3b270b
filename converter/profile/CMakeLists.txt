pkg_check_modules(libdeflate REQUIRED IMPORTED_TARGET libdeflate)
p2p_layer(profile p2p_events p2p_proto PkgConfig::libdeflate)
