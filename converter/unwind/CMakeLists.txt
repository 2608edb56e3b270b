p2p_layer(unwind p2p_perfdata p2p_timeline)
