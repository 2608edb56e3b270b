pkg_check_modules(formats_libraries REQUIRED IMPORTED_TARGET libisal zlib)
p2p_layer(formats p2p_profile p2p_proto PkgConfig::formats_libraries)
