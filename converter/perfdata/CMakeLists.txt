pkg_check_modules(zstd REQUIRED IMPORTED_TARGET libzstd)
pkg_check_modules(zlib REQUIRED IMPORTED_TARGET zlib)
p2p_layer(perfdata p2p_base PkgConfig::zstd PkgConfig::zlib)
