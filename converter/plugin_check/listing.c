#include "plugin_check/listing.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#include "base/bisect.h"
#include "base/memory.h"
#include "base/text.h"
#include "plugin_check/lines.h"

enum {
	// objdump's label for the last stub also covers whatever else follows in its section.
	STUB_BYTES_LABELLED = 12,
	MAX_LISTED_SIZE = 1024,
};

struct reading {
	struct listing *listing;
	const struct lone_binary *lone;
	const struct mnemonics *mnemonics;
	uint64_t size; // of all that has been kept
	const char *stub, *linker_label;
	uint64_t label_address;
};

// objdump groups bytes in either order, so their sum is what can be compared with the file's.
struct listed_bytes {
	unsigned count, sum;
};

// Returns what follows them, or NULL if the column is of another kind.
static char *parse_bytes(char *at, struct listed_bytes *ret)
{
	for (at += strspn(at, " \t"); *at && *at != '\t'; at += strspn(at, " ")) {
		if (!isxdigit((unsigned char)at[0]) || !isxdigit((unsigned char)at[1]))
			return NULL;

		const char digits[] = { at[0], at[1], '\0' };
		ret->sum += (unsigned)strtoul(digits, NULL, 16);
		ret->count++;
		at += 2;
	}
	return ret->count ? at : NULL;
}

static bool is_in_file(const struct binary *bin, uint64_t address, struct listed_bytes listed)
{
	const struct span bytes = binary_bytes_from(bin, (struct elf_addr){ address });

	for (size_t i = 0; i < listed.count && i < bytes.size; i++)
		listed.sum -= bytes.data[i];
	return bytes.size >= listed.count && !listed.sum;
}

// `name` follows the "<". Those of indirect functions and demangled ones are not a symbol's name.
static struct error *read_label(struct reading *reading, uint64_t address, const char *name)
{
	const size_t length = strcspn(name, ">*(:");

	reading->label_address = address;
	reading->stub = reading->linker_label = NULL;

	const char **kept = text_ends_with(name, "@plt>:")		  ? &reading->stub
			    : strstr(name, "plt_") && !strstr(name, "0x") ? &reading->linker_label
									  : NULL;
	if (!kept || name[length] != '>' || !lone_binary_holds(reading->lone, address))
		return NULL;
	*kept = arena_copy(&reading->listing->arena, name, length);
	return *kept ? NULL : error_no_memory();
}

static struct error *add_instruction(struct reading *reading, uint64_t address, unsigned size,
				     char *text)
{
	struct listing *listing = reading->listing;
	const uint64_t offset = address - reading->label_address;

	line_collapse_blanks(text);
	struct listed listed = { .address = address,
				 .text = arena_strdup(&listing->arena, text),
				 .stub = offset < STUB_BYTES_LABELLED ? reading->stub : NULL,
				 .linker_label = offset ? NULL : reading->linker_label,
				 .size = (uint16_t)size,
				 .starts_stub = reading->stub && !offset };

	char *symbol = strstr(text, " <");
	if (symbol)
		*symbol = '\0';

	const struct mnemonic meaning = mnemonics_match(reading->mnemonics, text);
	listed.kind = (uint8_t)meaning.kind;
	listed.followers = (uint8_t)meaning.followers;
	return listed.text && ARRAY_PUSH(listing, listed) ? NULL : error_no_memory();
}

// Colours are set by "ESC [ NUMBERS m".
static void remove_colours(char *line)
{
	char *out = line;

	for (const char *in = line; *in; in++) {
		const size_t length =
			text_starts_with(in, "\033[") ? 2 + strspn(in + 2, "0123456789;") : 0;

		if (length && in[length] == 'm')
			in += length;
		else
			*out++ = *in;
	}
	*out = '\0';
}

static struct error *read_line(void *context, char *line)
{
	remove_colours(line);

	struct reading *reading = context;
	struct listing *listing = reading->listing;
	struct listed_bytes bytes = { 0 };
	char *rest;
	const uint64_t address = strtoull(line, &rest, 16);

	if (rest > line && text_starts_with(rest, " <"))
		return read_label(reading, address, rest + 2);

	char *text = rest > line && *rest == ':' ? parse_bytes(rest + 1, &bytes) : NULL;
	if (!text || !lone_binary_holds(reading->lone, address))
		return NULL;
	if (!is_in_file(reading->lone->binary, address, bytes))
		return error_new("the binary has other bytes at %#" PRIx64
				 ": give the plain output of objdump -d for that file",
				 address);
	reading->size += bytes.count;
	if (reading->size > reading->lone->code_size + MAX_LISTED_SIZE)
		return error_new("it lists the same code more than once");
	if (*text)
		return add_instruction(reading, address, bytes.count, text);

	// The bytes of a long instruction go on in another line.
	struct listed *last = listing->count ? &listing->items[listing->count - 1] : NULL;
	if (last && last->address + last->size == address && address != reading->label_address &&
	    last->size < MAX_LISTED_SIZE)
		last->size += (uint16_t)bytes.count;
	return NULL;
}

static int compare_addresses(const void *a, const void *b)
{
	return COMPARE(((const struct listed *)a)->address, ((const struct listed *)b)->address);
}

// objdump leaves out runs of zeros. Where that takes a call's delay slot, the slot is added, after
// the first `count` instructions.
static bool join_followers(struct listing *listing, size_t count, size_t first)
{
	const struct listed head = listing->items[first];
	struct listed *last = &listing->items[first];
	uint64_t end = head.address + head.size;

	for (size_t i = 0, next = first + 1; i < head.followers; i++, end += last->size) {
		if (next < count && listing->items[next].address == end)
			last = &listing->items[next++];
		else if (head.kind != MNEMONIC_CALL)
			return true;
		else if (ARRAY_PUSH(listing, (struct listed){ end, "...", .size = head.size,
							      .kind = MNEMONIC_SKIP }))
			last = &listing->items[listing->count - 1];
		else
			return false;
		if (head.kind == MNEMONIC_SKIP)
			*last = (struct listed){ end, last->text, .size = last->size,
						 .kind = MNEMONIC_SKIP };
	}
	if (head.kind == MNEMONIC_CALL)
		last->call_size = (uint16_t)(end - head.address);
	return true;
}

struct error *listing_read(const char *path, const struct lone_binary *lone,
			   const struct mnemonics *mnemonics, struct listing *ret)
{
	struct reading reading = { .listing = ret, .lone = lone, .mnemonics = mnemonics };

	ret->delay_slots = mnemonics->delay_slots;
	TRY(lines_visit(path, read_line, &reading));
	if (!ret->count)
		return error_new("%s: it lists none of the binary's instructions with their bytes, "
				 "as objdump -d does",
				 path);
	for (size_t i = 0, count = ret->count; i < count; i++) {
		if (!join_followers(ret, count, i))
			return error_no_memory();
	}
	array_sort(ret->items, ret->count, sizeof(*ret->items), compare_addresses);
	return NULL;
}

size_t listing_count_below(const struct listing *listing, uint64_t address)
{
	return BISECT(i, listing->count, listing->items[i].address < address);
}

const struct listed *listing_at(const struct listing *listing, uint64_t address)
{
	const size_t below = listing_count_below(listing, address);

	return below < listing->count && listing->items[below].address == address
		       ? &listing->items[below]
		       : NULL;
}

// The size of a gap in the listing; 0 if it has only zeros.
static uint64_t weigh_gap(const struct binary *bin, uint64_t start, uint64_t end)
{
	const struct span bytes = binary_bytes_from(bin, (struct elf_addr){ start });

	for (size_t i = 0; start + i < end && i < bytes.size; i++) {
		if (bytes.data[i])
			return end - start;
	}
	return 0;
}

uint64_t listing_count_missing(const struct listing *listing, const struct lone_binary *lone)
{
	const struct listed *items = listing->items;
	uint64_t missing = 0;

	for (size_t i = 0; i < lone->code.count; i++) {
		uint64_t at = lone->code.items[i].address;
		const uint64_t end = at + lone->code.items[i].size;

		for (size_t next = listing_count_below(listing, at);
		     next < listing->count && items[next].address < end; next++) {
			if (at < items[next].address)
				missing += weigh_gap(lone->binary, at, items[next].address);
			at = MAX(at, items[next].address + items[next].size);
		}
		missing += weigh_gap(lone->binary, at, end);
	}
	return missing;
}

void listing_release(struct listing *listing)
{
	free(listing->items);
	arena_release(&listing->arena);
}
