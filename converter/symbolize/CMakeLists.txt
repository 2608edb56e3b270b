find_library(IBERTY_LIBRARY iberty REQUIRED)
p2p_layer(symbolize p2p_binary ${IBERTY_LIBRARY})
