pkg_check_modules(traceevent REQUIRED IMPORTED_TARGET libtraceevent)
p2p_layer(events p2p_perfdata p2p_timeline PkgConfig::traceevent)
