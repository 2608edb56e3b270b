p2p_layer(convert p2p_reporting)
