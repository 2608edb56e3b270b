#include "binary/bounds.h"

#include <string.h>

#include "binary/cfi_index.h"
#include "binary/files.h"

enum {
	MAX_PREFIX_SIZE = 4096 // as much of two names as is compared
};

static struct p2p_site site_at(const struct binary *bin, struct elf_addr address, uint32_t mode)
{
	return (struct p2p_site){ .size = sizeof(struct p2p_site),
				  .flags = P2P_SITE_INTERRUPTED,
				  .image = binary_image_without_symbols(bin),
				  .address = address.value,
				  .mode = mode };
}

bool binary_function_start(struct binary *bin, struct elf_addr address, struct elf_addr *ret,
			   uint64_t *size)
{
	const struct p2p_arch *arch = binary_info(bin)->arch;
	const struct p2p_site site = site_at(bin, address, 0);
	struct fde fde;

	if (cfi_find(bin, address, &fde)) {
		*ret = fde.start;
		*size = fde.size;
		return true;
	}
	*size = 0;
	return arch && arch->function_start && arch->function_start(&site, &ret->value) &&
	       ret->value <= address.value && binary_segment_kind(bin, *ret) == SEGMENT_CODE;
}

static uint64_t end_of(const struct symbol *symbol)
{
	return symbol->address.value + symbol->size;
}

static bool is_label(const struct symbol *symbol)
{
	return !symbol->has_size && symbol->type == STT_NOTYPE && symbol->binding == STB_LOCAL;
}

// NASM puts a function's name before its labels, as in "copy.loop", and "..@" before a macro's.
static bool is_named_as_part(const struct symbol *label, const struct symbol *function)
{
	const size_t length = strnlen(function->name, MAX_PREFIX_SIZE);

	return label->name[0] == '.' ||
	       (!strncmp(label->name, function->name, length) && label->name[length] == '.');
}

// A symbol without a size, and the labels that follow it without a gap.
struct run {
	struct binary *bin;
	bool lacks_locals;
	const struct symbol *next, *end; // what is still to be settled
	bool is_untraceable;		 // so that a run costs at most one vain trace
};

// Where the function is seen to end, by its FDE or else by following its code; 0 if it is not.
static uint64_t find_end(struct run *run, const struct symbol *function, uint64_t limit)
{
	const struct p2p_arch *arch = binary_info(run->bin)->arch;
	const struct p2p_site site = site_at(run->bin, function->address, function->mode);
	uint64_t end = 0;
	struct fde fde;

	if (cfi_find(run->bin, function->address, &fde))
		return MIN(fde.start.value + fde.size, limit);
	run->is_untraceable = run->is_untraceable || !arch || !arch->function_end ||
			      !arch->function_end(&site, limit, &end) ||
			      end <= function->address.value || end > limit;
	return run->is_untraceable ? 0 : end;
}

static struct symbol take_function(struct run *run)
{
	const struct symbol *last = run->next++; // that belongs to it
	struct symbol function = *last;
	const uint64_t limit =
		MIN(end_of(run->end - 1), cfi_next_start(run->bin, function.address).value);

	while (run->next < run->end && run->next->address.value < limit &&
	       is_named_as_part(run->next, &function))
		last = run->next++;

	// Where all symbols were kept, nothing nameless follows, and only a label raises doubt.
	const bool is_stripped = run->lacks_locals || function.table == SYMBOLS_DYNAMIC;
	const uint64_t end =
		is_stripped || run->next < run->end ? find_end(run, &function, limit) : 0;
	// Without evidence, one bare label does not claim another.
	const uint64_t claimed = end ? end : is_label(&function) ? 0 : limit;

	while (run->next < run->end && run->next->address.value < limit &&
	       (run->next->address.value < claimed || is_named_as_part(run->next, &function)))
		last = run->next++;
	function.size =
		MIN(end_of(last), is_stripped && end ? end : limit) - function.address.value;
	return function;
}

// Compiled code, whose symbols have sizes, always brings local functions, unless "strip -x" has
// run.
static bool has_lost_locals(const struct symbol *symbols, size_t count)
{
	bool has_sizes = false;

	for (size_t i = 0; i < count; i++) {
		if (symbols[i].binding == STB_LOCAL)
			return false;
		has_sizes |= symbols[i].has_size;
	}
	return has_sizes;
}

size_t bound_unsized_symbols(struct binary *bin, struct symbol *symbols, size_t count)
{
	const bool lacks_locals = has_lost_locals(symbols, count);
	size_t kept = 0;

	for (size_t first = 0, end = 1; first < count; first = end++) {
		if (symbols[first].has_size) {
			symbols[kept++] = symbols[first];
			continue;
		}
		while (end < count && is_label(&symbols[end]) &&
		       symbols[end].address.value == end_of(&symbols[end - 1]))
			end++;
		for (struct run run = { bin, lacks_locals, symbols + first, .end = symbols + end };
		     run.next < run.end;)
			symbols[kept++] = take_function(&run);
	}
	return kept;
}
