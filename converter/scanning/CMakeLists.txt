p2p_layer(scanning p2p_summing)
