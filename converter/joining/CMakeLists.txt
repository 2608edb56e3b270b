p2p_layer(joining p2p_unwind p2p_events)
