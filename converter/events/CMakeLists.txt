p2p_layer(events p2p_perfdata)
