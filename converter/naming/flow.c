#include "naming/flow.h"

#include <math.h>

#include "base/bisect.h"
#include "base/memory.h"

// These were chosen by comparing the estimates for SQLite with valgrind's exact counts.
enum {
	ROUNDS_OF_FITTING = 10, // in which the blocks stand still, and edges adapt to them
	ROUNDS_OF_PULLING = 30,
	PULL = 200, // what flows in, or out, counts as much as this many sampled instructions
};

// Keeps an edge from becoming 0, which no factor could change.
#define TRICKLE 0.01

struct edge {
	double runs;
	struct edge *next; // of those into the same block
};

struct block {
	size_t first, end; // of its instructions
	double sampled, runs;
	struct edge out[2], *in;
	unsigned out_count;
	bool has_other_exit, is_led_to;
};

struct graph {
	const struct code_listing *listing;
	const struct listed_function *function;
	struct block *items;
	size_t count, capacity;
};

static void graph_release(struct graph *graph)
{
	free(graph->items);
}

// The mean of the roots is less swayed by one slow instruction than the plain mean.
static bool add_blocks(struct graph *graph, const uint64_t *weights)
{
	const struct listed_instruction *instructions = graph->listing->instructions.items;
	const struct listed_function *function = graph->function;

	for (size_t first = function->first, end; first < function->end; first = end) {
		double roots = 0;

		for (end = first;
		     end == first || (end < function->end && !instructions[end].starts_block);
		     end++)
			roots += sqrt((double)weights[end - function->first]);

		const double root = roots / (double)(end - first);
		if (!ARRAY_PUSH(graph,
				(struct block){ first, end, root * root, .runs = root * root }))
			return false;
	}
	return true;
}

// Returns how many there are.
static unsigned find_successors(const struct graph *graph, struct block *block,
				struct block *ret[2])
{
	const struct listed_instruction *last = &graph->listing->instructions.items[block->end - 1];
	const bool jumps = last->flow == P2P_FLOW_JUMP;
	const bool leaves = jumps || last->flow == P2P_FLOW_RETURN;
	unsigned count = 0;
	size_t target;

	if (jumps && code_listing_find(graph->listing, last->target, &target) == graph->function)
		ret[count++] =
			&graph->items[BISECT(i, graph->count, graph->items[i].end <= target)];
	block->has_other_exit = leaves && !count;
	if ((!leaves || last->is_conditional) && block->end < graph->function->end)
		ret[count++] = block + 1;
	return count;
}

// What no known jump leads to is a case of a switch, a handler, or padding. Only samples show that
// it runs at all.
static void add_edges(struct graph *graph)
{
	struct block *const end = graph->items + graph->count, *successors[2];

	graph->items->is_led_to = true;
	for (struct block *block = graph->items; block < end; block++) {
		for (unsigned i = find_successors(graph, block, successors); i--;)
			successors[i]->is_led_to = true;
	}
	for (struct block *block = graph->items; block < end; block++) {
		if (block->is_led_to || block->sampled > 0)
			block->out_count = find_successors(graph, block, successors);
		for (unsigned i = 0; i < block->out_count; i++) {
			struct block *to = successors[i];
			block->out[i] =
				(struct edge){ MIN(block->sampled, to->sampled) + TRICKLE, to->in };
			to->in = &block->out[i];
		}
	}
	graph->items->in = NULL; // calls lead there too
}

static double inflow(const struct block *block)
{
	double sum = 0;

	for (const struct edge *edge = block->in; edge; edge = edge->next)
		sum += edge->runs;
	return sum;
}

// Moves the block, and then scales its edges to agree with it.
static void settle(struct block *block, double pull)
{
	const unsigned out_count = block->has_other_exit ? 0 : block->out_count;
	const double size = (double)(block->end - block->first);
	double outflow = 0;

	for (unsigned i = 0; i < out_count; i++)
		outflow += block->out[i].runs;
	block->runs = (size * block->sampled + pull * (inflow(block) + outflow)) /
		      (size + pull * ((out_count > 0) + (block->in != NULL)));
	for (unsigned i = 0; i < out_count; i++)
		block->out[i].runs *= (block->runs + TRICKLE) / outflow;

	const double factor = block->in ? (block->runs + TRICKLE) / inflow(block) : 1;
	for (struct edge *edge = block->in; edge; edge = edge->next)
		edge->runs *= factor;
}

// Forwards and backwards in turn, so that neither end of a function has the last word.
static void balance(struct graph *graph)
{
	for (unsigned round = 0; round < ROUNDS_OF_FITTING + ROUNDS_OF_PULLING; round++) {
		for (size_t i = 0; i < graph->count; i++)
			settle(&graph->items[round % 2 ? i : graph->count - 1 - i],
			       round < ROUNDS_OF_FITTING ? 0 : PULL);
	}
}

bool flow_estimate(const struct code_listing *listing, const struct listed_function *function,
		   uint64_t *weights)
{
	SCOPED(graph_release) struct graph graph = { listing, .function = function };

	if (!add_blocks(&graph, weights))
		return false;
	if (graph.count && listing->knows_flow) {
		add_edges(&graph);
		balance(&graph);
	}
	for (size_t i = 0; i < graph.count; i++) {
		const struct block *block = &graph.items[i];
		const double runs = MAX(round(block->runs), block->sampled > 0);

		for (size_t j = block->first; j < block->end; j++)
			weights[j - function->first] = (uint64_t)MIN(runs, (double)INT64_MAX);
	}
	return true;
}
