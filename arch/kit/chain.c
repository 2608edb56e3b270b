#include <perf2pprof/kit/chain.h>

#include <string.h>

bool p2p_chain_leaf_returns_by_register(const struct p2p_chain *chain)
{
	return chain->leaf_rule && chain->leaf_rule->return_address.how == P2P_IS;
}

bool p2p_chain_is_in_leaf(const struct p2p_chain *chain, uint64_t return_address)
{
	const struct p2p_image *image = chain->leaf->image;
	struct p2p_symbol function;

	return image->function_at(image, chain->leaf->address, &function) &&
	       return_address - 1 - chain->load_bias - function.address < function.size;
}

uint32_t p2p_chain_drop(const struct p2p_chain *chain, uint32_t index)
{
	if (index >= chain->count)
		return chain->count;
	memmove(&chain->addresses[index], &chain->addresses[index + 1],
		(chain->count - index - 1) * sizeof(*chain->addresses));
	return chain->count - 1;
}

uint32_t p2p_chain_insert_link(const struct p2p_chain *chain)
{
	if (!(chain->flags & P2P_CHAIN_HAS_LINK) || (chain->flags & P2P_CHAIN_KERNEL))
		return chain->count;

	// The low halves are compared, since only the register may carry a signature.
	if (chain->count > 1 && (uint32_t)chain->addresses[1] == (uint32_t)chain->link &&
	    !p2p_chain_is_in_leaf(chain, chain->addresses[1]))
		return chain->count;
	memmove(&chain->addresses[2], &chain->addresses[1],
		(chain->count - 1) * sizeof(*chain->addresses));
	chain->addresses[1] = chain->link;
	return chain->count + 1;
}

uint32_t p2p_chain_add_leaf_caller(const struct p2p_chain *chain)
{
	return p2p_chain_leaf_returns_by_register(chain) ? p2p_chain_insert_link(chain)
							 : chain->count;
}
