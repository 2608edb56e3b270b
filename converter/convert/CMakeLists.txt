p2p_layer(convert p2p_unwind p2p_symbolize p2p_events p2p_profile)
