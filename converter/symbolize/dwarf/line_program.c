// The state machine that a line table's program runs on.
#include <dwarf.h>

#include "base/memory.h"
#include "symbolize/dwarf/line_table.h"

struct row {
	struct elf_addr address;
	struct source_place place;
};

struct machine {
	struct line_table *table;
	struct probes probes;
	size_t unanswered;
	uint64_t allowance;
	row_visitor *visit; // or NULL
	void *context;
	struct row row;

	bool in_sequence;
	struct row previous;
	struct probe *next; // the first that is not before the previous row
};

static const struct row first_row = { .place = { .file = 1, .line = 1 } };

// A row holds until the next one, so of several at one address the last counts. The sequence of a
// discarded function lies outside the code, and is given no probes.
static ALWAYS_INLINE void emit_row(struct machine *machine)
{
	const struct elf_addr address = machine->row.address;

	if (machine->visit && machine->in_sequence &&
	    machine->previous.address.value < address.value)
		machine->visit(machine->context, machine->previous.address,
			       machine->previous.place);
	if (UNLIKELY(!machine->in_sequence || address.value < machine->previous.address.value)) {
		machine->in_sequence = true;
		machine->next = debug_address_is_live(machine->table->sections, address)
					? probes_from(machine->probes, address)
					: machine->probes.end;
	}
	for (; machine->next < machine->probes.end && machine->next->address.value < address.value;
	     machine->next++) {
		struct probe *probe = machine->next;
		if (probe->has_line) {
			if (allowance_spend(&machine->allowance, 1))
				continue;
			machine->unanswered = 0; // which stops the program
			break;
		}
		probe->has_line = true;
		probe->place = machine->previous.place;
		machine->unanswered--;
	}
	machine->previous = machine->row;
	machine->row.place.discriminator = 0;
}

// For perf's files, see emit_lne_define_filename() in Linux's tools/perf/util/genelf_debug.c.
// Zig pads its programs with opcode 0, which like any unknown one is passed over.
static ALWAYS_INLINE bool run_extended(struct machine *machine, struct cursor operation)
{
	uint8_t opcode = cursor_u8(&operation);

	if (opcode == DW_LNE_end_sequence) {
		emit_row(machine);
		machine->row = first_row;
		machine->in_sequence = false;
	} else if (opcode == DW_LNE_set_address) {
		machine->row.address.value = cursor_unsigned(&operation, operation.left);
		return !operation.overrun;
	} else if (opcode == DW_LNE_set_discriminator) {
		machine->row.place.discriminator = (uint32_t)cursor_uleb128(&operation);
		return true;
	} else if (opcode == DW_LNE_define_file) { // as perf inject --jit names its files
		struct line_file file = { .name = cursor_string(&operation) };
		file.folder = cursor_uleb128(&operation);
		return !operation.overrun && ARRAY_PUSH(&machine->table->files, file);
	}
	return !operation.overrun; // of no length, as a zeroed program reads
}

// Takes the cursor by value, so that the caller's can stay in registers.
static struct cursor advance_line(struct cursor in, uint32_t *line)
{
	*line += (uint32_t)cursor_sleb128(&in);
	return in;
}

// What a special opcode adds to the address and to the line; a table of them saves dividing.
struct step {
	uint32_t address;
	uint32_t line; // wraps
};

// By 6.2.5.1, the opcode less the base is divided by the line range. The quotient counts
// instructions, and the remainder plus the line base counts lines.
static void fill_steps(const struct line_table *table, struct step steps[UINT8_MAX + 1])
{
	unsigned instructions = 0, lines = 0;

	for (unsigned opcode = table->opcode_base; opcode <= UINT8_MAX; opcode++) {
		steps[opcode] = (struct step){ instructions * table->instruction_size,
					       (uint32_t)(table->line_base + (int)lines) };
		if (++lines == table->line_range) {
			lines = 0;
			instructions++;
		}
	}
}

// Inlined, so that the common run has no visitor to test for.
static ALWAYS_INLINE bool run(struct machine machine, uint64_t *allowance)
{
	struct line_table *table = machine.table;
	struct cursor in = table->program;
	struct row *row = &machine.row;
	struct step steps[UINT8_MAX + 1] = { 0 };

	fill_steps(table, steps);
	while (in.left && machine.unanswered) {
		uint8_t opcode = cursor_u8(&in);
		if (opcode >= table->opcode_base) {
			row->address.value += steps[opcode].address;
			row->place.line += steps[opcode].line;
			emit_row(&machine);
			continue;
		}
		switch (opcode) {
		case 0:
			if (!run_extended(&machine, cursor_split(&in, cursor_uleb128(&in))))
				cursor_fail(&in);
			break;
		case DW_LNS_copy:
			emit_row(&machine);
			break;
		case DW_LNS_advance_pc:
			row->address.value += cursor_uleb128(&in) * table->instruction_size;
			break;
		case DW_LNS_advance_line:
			in = advance_line(in, &row->place.line);
			break;
		case DW_LNS_set_file:
			row->place.file = (uint32_t)cursor_uleb128(&in);
			break;
		case DW_LNS_set_column:
			row->place.column = (uint32_t)cursor_uleb128(&in);
			break;
		case DW_LNS_const_add_pc:
			row->address.value += steps[UINT8_MAX].address;
			break;
		case DW_LNS_fixed_advance_pc:
			row->address.value += cursor_u16(&in);
			break;
		default:
			// Flags are of no use to us. The header says how much to pass over.
			for (uint8_t left = table->operand_counts.data[opcode - 1]; left; left--)
				cursor_uleb128(&in);
		}
	}
	*allowance = machine.allowance;
	return !in.overrun;
}

bool line_table_answer(struct line_table *table, struct probes probes, uint64_t *allowance)
{
	return run((struct machine){ .table = table,
				     .probes = probes,
				     .unanswered = (size_t)(probes.end - probes.first),
				     .allowance = *allowance,
				     .row = first_row },
		   allowance);
}

void line_table_visit(struct line_table *table, row_visitor *visit, void *context)
{
	uint64_t unused;

	// With no probe to answer, it runs to the end.
	run((struct machine){ .table = table,
			      .unanswered = 1,
			      .visit = visit,
			      .context = context,
			      .row = first_row },
	    &unused);
}
