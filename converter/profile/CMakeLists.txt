p2p_layer(profile p2p_events)
