p2p_layer(reporting p2p_scanning p2p_naming)
