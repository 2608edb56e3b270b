p2p_layer(summing p2p_joining p2p_symbolize)
