p2p_layer(timeline p2p_binary)
