pkg_check_modules(zstd REQUIRED IMPORTED_TARGET libzstd)
pkg_check_modules(zlib REQUIRED IMPORTED_TARGET zlib)
pkg_check_modules(lzma REQUIRED IMPORTED_TARGET liblzma)
p2p_layer(perfdata p2p_base p2p_proto PkgConfig::zstd PkgConfig::zlib PkgConfig::lzma)
