p2p_layer(summing p2p_unwind p2p_symbolize p2p_events)
