p2p_layer(naming p2p_summing p2p_profile m)
