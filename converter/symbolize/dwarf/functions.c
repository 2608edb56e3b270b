#include "symbolize/dwarf/functions.h"

#include <inttypes.h>

#include "base/memory.h"
#include "base/text.h"
#include "binary/symbols.h"
#include "symbolize/demangle.h"
#include "symbolize/names.h"

enum {
	MAX_ORIGIN_HOPS = 16, // ends cycles of references; what lies further is not read
	MAX_QUALIFIERS = 64,  // ends cycles of scopes; a name nested deeper goes unqualified
};

static const char unnamed_type[] = "{unnamed type}";

// What an entry and those that it refers to say, the nearest first.
struct declaration {
	const char *name, *linkage_name;
	bool has_damaged_name;
	struct attribute signature;
	uint32_t line;
	struct entry entry; // the last, which stands in its namespace or class
};

// Offsets within their unit.
struct child_list {
	uint64_t *items;
	size_t count, capacity;
};

void function_namer_init(struct function_namer *namer, struct binary *bin, struct arena *arena,
			 uint64_t *allowance)
{
	*namer = (struct function_namer){ .bin = bin, .arena = arena };
	namer->allowance = allowance;
}

void function_namer_trim(struct function_namer *namer)
{
	interner_release(&namer->functions.table);
	interner_release(&namer->classes.table);
	arena_release(&namer->scratch);
}

void function_namer_forget(struct function_namer *namer)
{
	for (size_t i = 0; i < namer->children.count; i++)
		free(INTERNER_AT(&namer->children, i)->items);
	interner_release(&namer->children.table);
	function_namer_trim(namer);
	function_namer_init(namer, namer->bin, namer->arena, namer->allowance);
}

static const char *read_name(struct declaration *found, struct attribute attribute)
{
	const char *name = attribute_string(found->entry.unit, attribute);

	if (name && *name)
		return name;
	found->has_damaged_name |= attribute_string_is_damaged(found->entry.unit, attribute);
	return NULL;
}

static struct declaration read_declaration(struct entry entry)
{
	struct declaration found = { .entry = entry };
	struct attribute values[ATTRIBUTE_COUNT];

	for (unsigned hops = 0; hops < MAX_ORIGIN_HOPS && entry_read(&entry, values); hops++) {
		found.entry = entry;
		if (!found.name)
			found.name = read_name(&found, values[AT_NAME]);
		if (!found.linkage_name)
			found.linkage_name = read_name(&found, values[AT_LINKAGE_NAME]);
		if (values[AT_SIGNATURE].form == DW_FORM_ref_sig8)
			found.signature = values[AT_SIGNATURE];
		if (!found.line)
			found.line = attribute_number(values[AT_DECL_LINE]);
		if (!entry_follow(found.entry.unit, values[AT_ABSTRACT_ORIGIN], &entry) &&
		    !entry_follow(found.entry.unit, values[AT_SPECIFICATION], &entry))
			break;
	}
	return found;
}

static uint64_t offset_in_unit(const struct entry *entry)
{
	return (uint64_t)(entry->start - entry->unit->bytes.data);
}

static const struct child_list *children_of(struct function_namer *namer,
					    const struct entry *parent)
{
	bool added;
	struct child_list *list = INTERNER_ADD(&namer->children, parent->start, &added);
	struct entry_walk walk = { .entry = *parent };

	while (list && added && entry_walk_next(&walk, !walk.depth))
		if (!ARRAY_PUSH(list, offset_in_unit(&walk.entry)))
			return NULL;
	return list;
}

// Entries do not point to their parents, so this descends from the root, which it never returns.
static bool find_parent(struct function_namer *namer, const struct entry *entry, struct entry *ret)
{
	struct unit *unit = entry->unit;
	const uint8_t *at = unit->root;

	for (unsigned depth = 0; depth < MAX_QUALIFIERS && entry_at(unit, at, ret); depth++) {
		const struct child_list *children = children_of(namer, ret);
		size_t before = children ? offsets_up_to(children->items, children->count,
							 offset_in_unit(entry))
					 : 0;
		if (!before)
			return false;
		at = unit->bytes.data + children->items[before - 1];
		if (at == entry->start)
			return depth;
	}
	return false;
}

static bool is_call_operator(const struct declaration *declared)
{
	return declared->name && text_starts_with(declared->name, "operator()");
}

// What `outer` adds to the name of `inner`, or NULL.
static const char *qualifier(struct function_namer *namer, const struct declaration *outer,
			     uint64_t tag, const struct declaration *inner)
{
	if (outer->name || tag == DW_TAG_lexical_block)
		return outer->name;
	if (tag == DW_TAG_namespace)
		return "(anonymous namespace)";
	if (!is_call_operator(inner))
		return unnamed_type;

	// A mangled name would number it, but the entries of other lambdas may have been pruned.
	uint32_t line = outer->line ? outer->line : inner->line;
	return line ? arena_format(&namer->scratch, "{lambda at line %" PRIu32 "}", line)
		    : "{lambda}";
}

static const char *join(struct function_namer *namer, enum language language, const char *outer,
			const char *inner)
{
	const bool has_dots = language == LANGUAGE_D || language == LANGUAGE_ZIG;

	if (!outer || strlen(outer) + strlen(inner) >= MAX_DEMANGLED_SIZE)
		return inner;
	return arena_format(&namer->scratch, "%s%s%s", outer, has_dots ? "." : "::", inner);
}

static const char *qualify(struct function_namer *namer, struct declaration inner, const char *name,
			   unsigned depth);

// The qualified name of the class in a type unit, or NULL.
static const char *class_name(struct function_namer *namer, uint64_t signature, unsigned depth)
{
	SCOPED(type_unit_close) struct type_unit unit = { 0 };
	bool added;
	const char **known = INTERNER_ADD(&namer->classes, signature, &added);

	if (known && added && *namer->allowance && type_unit_open(&unit, namer->types, signature)) {
		struct declaration type = read_declaration(unit.type);
		*known = qualify(namer, type, type.name ? type.name : unnamed_type, depth);
		allowance_spend(namer->allowance, unit.type.unit->abbreviations->count);
	}
	return known ? *known : NULL;
}

// Zig's entries are all at one level. Each points to its container, whose name is qualified.
static const char *zig_container(const struct entry *entry)
{
	struct attribute values[ATTRIBUTE_COUNT];
	struct entry container;

	return entry_read(entry, values) &&
			       entry_follow(entry->unit, values[AT_ZIG_PARENT], &container)
		       ? read_declaration(container).name
		       : NULL;
}

// Puts the namespaces, classes and functions around `inner` before `name`. A function's mangled
// name already holds all that is around it, and ends the climb; so does a type unit.
static const char *qualify(struct function_namer *namer, struct declaration inner, const char *name,
			   unsigned depth)
{
	const enum language language = inner.entry.unit->language;
	struct entry parent;

	if (language == LANGUAGE_ZIG)
		return join(namer, language, zig_container(&inner.entry), name);
	while (name && depth++ < MAX_QUALIFIERS && find_parent(namer, &inner.entry, &parent)) {
		struct declaration outer = read_declaration(parent);
		uint64_t tag = parent.abbreviation->tag;
		const char *whole = NULL;
		bool is_recent = false;

		if (tag == DW_TAG_subprogram && outer.linkage_name)
			whole = demangle_linkage_name(outer.linkage_name, &namer->scratch,
						      &is_recent);
		else if (outer.signature.form && (outer.name || !is_call_operator(&inner)))
			whole = class_name(namer, outer.signature.number, depth);
		if (whole && !is_recent)
			return join(namer, language, whole, name);
		name = join(namer, language, qualifier(namer, &outer, tag, &inner), name);
		inner = outer;
	}
	return name;
}

// Whether an entry's name is the whole name. Those of Go and Ada already have their package in
// them.
static bool has_flat_names(const struct unit *unit)
{
	return unit->language == LANGUAGE_C || unit->language == LANGUAGE_ASSEMBLY ||
	       unit->language == LANGUAGE_GO || unit->language == LANGUAGE_ADA;
}

// As Zig's is, in "main.Box(u32).leaf". Through LLVM, its units claim to be C.
static bool has_readable_linkage_name(const struct declaration *declared)
{
	const char *whole = declared->linkage_name;

	return whole && text_ends_with(whole, declared->name) &&
	       strlen(whole) > strlen(declared->name) &&
	       whole[strlen(whole) - strlen(declared->name) - 1] == '.';
}

// Whether the linker's symbol for a function says more than its entry does.
static bool symbol_is_better(const struct unit *unit, const struct declaration *declared,
			     const struct symbol *symbol)
{
	if (!declared->name)
		return true;
	if (unit->language == LANGUAGE_GO)
		return false;
	// An exported alias is what callers know: "malloc" for "__libc_malloc".
	if (has_flat_names(unit) && symbol->binding != STB_LOCAL &&
	    (*declared->name == '_' || unit->language == LANGUAGE_ASSEMBLY))
		return true;
	return !declared->linkage_name &&
	       (text_starts_with(symbol->name, "_Z") || text_starts_with(symbol->name, "_R"));
}

static const char *keep(struct function_namer *namer, const char *text)
{
	return text ? arena_strdup(namer->arena, text) : NULL;
}

// The mangled name, demangled. The first release could not read clang's recent forms and spelled
// them from their entries, so for -diff_base that stays so wherever the entries tell as much.
static const char *demangled_name(struct function_namer *namer, const struct declaration *declared)
{
	bool is_recent;
	const char *name = demangle_linkage_name(declared->linkage_name, namer->arena, &is_recent);

	if (!name || !is_recent || !declared->name)
		return name;

	const char *qualified = qualify(namer, *declared, declared->name, 0);
	const bool lacks_scopes = qualified == declared->name &&
				  strncmp(name, qualified, strcspn(qualified, "<") + 1);
	return lacks_scopes ? name : keep(namer, qualified);
}

static void name_from_declaration(struct function_namer *namer, const struct unit *unit,
				  const struct declaration *declared, struct source_frame *frame)
{
	const char *linkage_name = declared->linkage_name;
	const char *name = linkage_name ? demangled_name(namer, declared) : NULL;

	if (name) {
		frame_set_names(frame, name, keep(namer, linkage_name));
	} else if (!declared->name) {
		name = linkage_name ? keep(namer, linkage_name) : "[unknown]";
		frame_set_names(frame, name, linkage_name ? name : "");
	} else if (has_readable_linkage_name(declared)) {
		name = keep(namer, linkage_name);
		frame_set_names(frame, name, name);
	} else if (has_flat_names(unit)) {
		name = keep(namer, declared->name);
		frame_set_names(frame, name, name);
	} else {
		name = qualify(namer, *declared, declared->name, 0);
		if (!linkage_name && name == declared->name)
			linkage_name = name;
		frame_set_names(frame, keep(namer, name), keep(namer, linkage_name));
	}
}

// The entry of a constructor or a clone may give a mangled name that the linker never saw.
static void prefer_linked_name(struct function_namer *namer, const struct symbol *symbol,
			       struct source_frame *frame)
{
	struct source_frame linked;

	if (!strcmp(symbol->name, frame->system_name))
		return;
	frame_name_from_symbol(&linked, symbol->name, namer->arena);
	if (!strcmp(linked.name, frame->name))
		frame->system_name = linked.system_name;
}

static const struct source_frame *name_function(struct function_namer *namer,
						const struct unit *unit, struct entry entry,
						const struct symbol *symbol)
{
	struct declaration declared = read_declaration(entry);
	struct source_frame frame = { .file = "", .start_line = declared.line };

	namer->has_met_damaged_name |= declared.has_damaged_name;
	if (symbol && symbol_is_better(unit, &declared, symbol)) {
		frame_name_from_symbol(&frame, symbol->name, namer->arena);
	} else {
		name_from_declaration(namer, unit, &declared, &frame);
		if (symbol && !has_flat_names(unit))
			prefer_linked_name(namer, symbol, &frame);
	}
	if (unit->language == LANGUAGE_ADA)
		frame_decode_ada(&frame, namer->arena);
	return arena_copy(namer->arena, &frame, sizeof(frame));
}

static const struct source_frame *name_inlined(struct function_namer *namer,
					       const struct unit *unit, struct entry call)
{
	struct attribute values[ATTRIBUTE_COUNT];
	struct entry origin;

	if (!entry_read(&call, values) ||
	    !entry_follow(call.unit, values[AT_ABSTRACT_ORIGIN], &origin))
		origin = call;

	// Units of different languages can share an entry.
	uintptr_t key[] = { (uintptr_t)origin.start, (uintptr_t)unit->language };
	const struct source_frame **known = INTERNER_ADD(&namer->functions, key, NULL);
	if (known && !*known)
		*known = name_function(namer, unit, origin, NULL);
	return known ? *known : NULL;
}

// Only a symbol that starts where the function does can be its own. An inlined call has none.
const struct source_frame *function_namer_name(struct function_namer *namer,
					       const struct unit *unit, const struct scope *scope)
{
	if (scope->caller)
		return name_inlined(namer, unit, scope->entry);

	const struct symbol *symbol = binary_function_starting_at(namer->bin, scope->start);
	return name_function(namer, unit, scope->entry, symbol);
}

const struct source_frame *function_namer_name_as_compiled(struct function_namer *namer,
							   const struct scope *scope)
{
	const struct declaration declared = read_declaration(scope->entry);
	const char *name = keep(namer, declared.linkage_name ?: declared.name) ?: "";
	const struct source_frame frame = { name, name, "", .start_line = declared.line };

	namer->has_met_damaged_name |= declared.has_damaged_name;
	return arena_copy(namer->arena, &frame, sizeof(frame));
}
