// A frame's rule from its prologue alone, for sites that no trace connects with a return or a
// start.
//
// MIPS has no frame records, and stripped code has neither CFI nor symbols. But a prologue is easy
// to recognize, and the nearest one before a site is nearly always that of its function:
//
//     daddiu sp, sp, -SIZE
//     sd     ra, SIZE-8(sp)    the saves come in any order, before the next branch
//     sd     s8, SIZE-16(sp)
//     move   s8, sp            only if the frame's size varies, or frame pointers were asked for
#include "mips.h"

enum {
	MAX_FUNCTION_SIZE = 1 << 17, // an interpreter's loop takes half of this
	MAX_PROLOGUE_SIZE = 512,
	MAX_FRAME_SIZE = 1 << 20,
	MAX_ABOVE_RETURN_ADDRESS = 176, // floating-point registers, and arguments for va_arg()
	MAX_WAYS_OUT = 16,
	MAX_LOOK_AHEAD = 256, // instructions
};

// By how much an instruction lowers the stack pointer, if by a constant; otherwise 0.
static int32_t allocation(uint32_t insn)
{
	const bool is_adjustment =
		mips_is_add_immediate(insn) && mips_rs(insn) == MIPS_SP && mips_rt(insn) == MIPS_SP;

	return is_adjustment && mips_immediate(insn) < 0 ? -mips_immediate(insn) : 0;
}

// The register that an instruction saves in the frame, or MIPS_ZERO.
static unsigned saved_register(const struct mips_code *code, uint32_t insn)
{
	const bool is_kept = mips_rt(insn) == MIPS_RA || (MIPS_PRESERVED >> mips_rt(insn) & 1);

	return mips_is_save(code, insn) && mips_rs(insn) == MIPS_SP && is_kept ? mips_rt(insn)
									       : MIPS_ZERO;
}

static bool sets_frame_pointer(uint32_t insn)
{
	return mips_is_move(insn) && mips_rd(insn) == MIPS_FP && mips_rs(insn) == MIPS_SP;
}

// The address after the next branch and its slot.
static uint64_t run_end(const struct mips_code *code, uint64_t address)
{
	for (uint64_t at = address; at - address < MAX_PROLOGUE_SIZE; at += 4) {
		const struct mips_transfer transfer = mips_transfer_at(code, at);

		if (transfer.flow != MIPS_NEXT)
			return at + transfer.size;
	}
	return address + MAX_PROLOGUE_SIZE;
}

static bool saves_link_before_branch(const struct mips_code *code, uint64_t address)
{
	for (const uint64_t end = run_end(code, address); address != end; address += 4)
		if (saved_register(code, mips_word(code, address)) == MIPS_RA)
			return true;
	return false;
}

bool mips_is_amid_prologue(const struct mips_code *code, const struct p2p_site *site)
{
	if (!(site->flags & P2P_SITE_INTERRUPTED) || !saves_link_before_branch(code, site->address))
		return false;
	for (uint64_t at = mips_run_start(code, site->address, MAX_PROLOGUE_SIZE);
	     at != site->address; at += 4)
		if (sets_frame_pointer(mips_word(code, at)))
			return true;
	return false;
}

// Saves tell it from alloca(), and from the second step of a large frame.
bool mips_makes_frame(const struct p2p_code *bytes, uint64_t address)
{
	const struct mips_code *code = (const struct mips_code *)bytes;

	return address % 4 == 0 && allocation(mips_word(code, address)) &&
	       saves_link_before_branch(code, address);
}

// Where the frame is allocated in which the instruction at `save` puts the return address.
static bool find_allocation(const struct mips_code *code, uint64_t save, uint64_t *ret)
{
	const int32_t offset = mips_immediate(mips_word(code, save));

	for (*ret = save - 4; save - *ret < MAX_PROLOGUE_SIZE; *ret -= 4) {
		const int32_t size = allocation(mips_word(code, *ret));

		if (size)
			return size > offset && size - offset <= MAX_ABOVE_RETURN_ADDRESS;
		if (*ret != save - 4 && mips_transfer_at(code, *ret).flow == MIPS_CALL)
			break;
	}
	return false;
}

// Position-independent code begins by adding its own address to an offset, to find its tables.
static bool finds_its_tables(const struct mips_code *code, uint64_t address)
{
	const uint32_t insn = mips_word(code, address);

	if (!mips_is_add(insn) || mips_rt(insn) != MIPS_T9 || mips_rs(insn) != mips_rd(insn))
		return false;
	for (uint64_t at = mips_run_start(code, address, MAX_PROLOGUE_SIZE); at != address; at += 4)
		if (mips_word(code, at) >> 16 == (0x3c00 | mips_rd(insn))) // lui
			return true;
	return false;
}

bool mips_is_dead_end(const struct p2p_code *bytes, uint64_t address)
{
	const struct mips_code *code = (const struct mips_code *)bytes;

	for (const uint64_t end = run_end(code, address); address != end; address += 4)
		if (mips_makes_frame(bytes, address) || finds_its_tables(code, address))
			return true;
	return false;
}

struct prologue {
	uint64_t start, end;
	uint64_t saves_from; // a store before this is on another path
};

// The nearest prologue that starts before `from`. A function that makes no calls may have none but
// the finding of its tables.
static bool find_prologue(const struct mips_code *code, const struct p2p_site *site, uint64_t from,
			  struct prologue *ret)
{
	struct p2p_symbol function;
	uint64_t reach = from - code->bytes.span.address, entry = 0;
	bool makes_calls = !(site->flags & P2P_SITE_INTERRUPTED);

	if (site->image->function_at(site->image, p2p_site_inside(site), &function) &&
	    function.size)
		reach = from - function.address;
	for (uint64_t back = 4; back <= reach && back <= MAX_FUNCTION_SIZE; back += 4) {
		const uint64_t at = from - back;

		if (saved_register(code, mips_word(code, at)) == MIPS_RA &&
		    find_allocation(code, at, &ret->start)) {
			ret->saves_from = mips_run_start(code, at, MAX_PROLOGUE_SIZE);
			ret->end = run_end(code, ret->saves_from);
			return true;
		}
		if (!makes_calls && at < site->address)
			makes_calls = mips_transfer_at(code, at).flow == MIPS_CALL;
		if (!makes_calls && !entry && finds_its_tables(code, at))
			entry = mips_run_start(code, at, MAX_PROLOGUE_SIZE);
		if (entry && at == entry) {
			*ret = (struct prologue){ entry, from, entry };
			return true;
		}
	}
	return false;
}

// Whether the code from `start` to `end` may hold the end of a function.
static bool may_end_between(const struct mips_code *code, uint64_t start, uint64_t end)
{
	for (uint64_t at = start; at + 8 <= end; at += 4) {
		const enum mips_flow flow = mips_transfer_at(code, at).flow;

		if (flow != MIPS_NEXT && flow != MIPS_BRANCH && flow != MIPS_BRANCH_LIKELY)
			return true;
	}
	return false;
}

static bool has_restored_link(const struct mips_code *code, uint64_t address)
{
	for (uint64_t at = mips_run_start(code, address, MAX_PROLOGUE_SIZE); at != address;
	     at += 4) {
		const uint32_t insn = mips_word(code, at);

		if (mips_is_load(insn) && mips_rt(insn) == MIPS_RA && mips_rs(insn) == MIPS_SP)
			return true;
	}
	return false;
}

bool mips_function_start(const struct mips_code *code, const struct p2p_site *site,
			 bool has_saved_link, uint64_t *ret)
{
	struct prologue prologue;

	if (!find_prologue(code, site, run_end(code, site->address), &prologue) ||
	    (!has_saved_link && !has_restored_link(code, site->address) &&
	     may_end_between(code, prologue.start, site->address)))
		return false;
	// Tests may come before the prologue, and padding before those.
	*ret = mips_run_start(code, prologue.start, MAX_PROLOGUE_SIZE);
	while (prologue.start - *ret < MAX_PROLOGUE_SIZE &&
	       mips_transfer_at(code, *ret - 8).flow == MIPS_BRANCH)
		*ret = mips_run_start(code, *ret - 8, MAX_PROLOGUE_SIZE);
	while (*ret < site->address && !mips_word(code, *ret))
		*ret += 4;
	return *ret <= site->address;
}

// It follows the code from the target, since a wrapper may jump to the callee.
uint32_t mips_classify_target(const struct mips_code *code, const struct p2p_site *caller,
			      uint64_t target, const struct p2p_site *callee)
{
	struct prologue prologue;
	const bool is_near = caller->image == callee->image &&
			     p2p_code_left(&code->bytes, callee->address - 1) &&
			     find_prologue(code, callee, callee->address, &prologue);
	const uint64_t entry =
		is_near ? mips_run_start(code, prologue.start, MAX_PROLOGUE_SIZE) : 0;
	for (unsigned i = 0; i < MAX_LOOK_AHEAD; i++) {
		const struct mips_transfer transfer = mips_transfer_at(code, target);
		const uint64_t taken = transfer.flow == MIPS_BRANCH ? transfer.target : target;

		if (is_near && ((target >= entry && target <= prologue.start) ||
				(taken >= entry && taken <= prologue.start)))
			return P2P_TARGET_CALLEE;
		if (transfer.flow == MIPS_JUMP_TO_REGISTER)
			return transfer.target == MIPS_RA ? P2P_TARGET_OTHER : P2P_TARGET_UNKNOWN;
		if (transfer.flow == MIPS_CALL)
			break;
		target = transfer.flow == MIPS_JUMP ? transfer.target : target + transfer.size;
	}
	return P2P_TARGET_OTHER;
}

static struct p2p_rule rule_at_entry(void)
{
	return (struct p2p_rule){ .flags = P2P_RULE_GUESS,
				  .cfa = p2p_value_is(MIPS_SP, 0),
				  .return_address = p2p_value_is(MIPS_RA, 0) };
}

// What the part of the prologue before `stop` has done.
static bool read_prologue(const struct mips_code *code, const struct prologue *prologue,
			  uint64_t stop, struct p2p_rule *ret)
{
	struct p2p_rule rule = rule_at_entry();
	uint32_t seen = UINT32_C(1) << MIPS_ZERO;

	for (uint64_t at = prologue->start; at < prologue->end && at < stop; at += 4) {
		const uint32_t insn = mips_word(code, at);
		const unsigned reg =
			at >= prologue->saves_from ? saved_register(code, insn) : MIPS_ZERO;
		const struct p2p_value slot =
			p2p_value_at(P2P_CFA, mips_immediate(insn) - rule.cfa.offset);

		if (reg == MIPS_RA && !p2p_bit(seen, reg))
			rule.return_address = slot;
		else if (!p2p_bit(seen, reg))
			p2p_rule_save(&rule, reg, slot);
		seen |= UINT32_C(1) << reg;

		if (rule.cfa.base != MIPS_SP)
			continue;
		if (sets_frame_pointer(insn))
			rule.cfa.base = MIPS_FP;
		else if (mips_destination(insn) == MIPS_SP && !mips_is_add_immediate(insn))
			return false;
		rule.cfa.offset += allocation(insn);
		if (rule.cfa.offset > MAX_FRAME_SIZE)
			return false;
	}
	*ret = rule;
	return true;
}

enum stage {
	STAGE_UNKNOWN,
	STAGE_NO_FRAME,
	STAGE_BEFORE_EPILOGUE,
};

static bool releases_frame(uint32_t insn)
{
	return mips_is_add_immediate(insn) && mips_rs(insn) == MIPS_SP &&
	       mips_rt(insn) == MIPS_SP && !allocation(insn);
}

static bool loads_stack_pointer(uint32_t insn)
{
	return mips_is_load(insn) && mips_rt(insn) == MIPS_SP;
}

// What comes next tells how far a function has got.
static enum stage stage_at(const struct mips_code *code, uint64_t address)
{
	uint64_t ways_out[MAX_WAYS_OUT]; // of a loop
	unsigned found = 0, tried = 0;
	bool uses_frame = false;

	for (unsigned i = 0; i < MAX_LOOK_AHEAD; i++) {
		const struct mips_transfer transfer = mips_transfer_at(code, address);
		const uint64_t effect = address + transfer.size - 4;
		const uint32_t insn = mips_word(code, effect);

		if (mips_makes_frame(&code->bytes, effect))
			return STAGE_NO_FRAME;
		if (releases_frame(insn))
			return STAGE_UNKNOWN;
		if (transfer.flow == MIPS_JUMP_TO_REGISTER)
			return transfer.target < MIPS_T9 ? STAGE_BEFORE_EPILOGUE : STAGE_UNKNOWN;
		if (transfer.flow == MIPS_CALL || transfer.flow == MIPS_TRAP ||
		    loads_stack_pointer(insn))
			return STAGE_BEFORE_EPILOGUE;

		uses_frame |= (mips_is_load(insn) || mips_is_save(code, insn)) &&
			      (mips_rs(insn) == MIPS_SP || mips_rs(insn) == MIPS_FP);
		if (transfer.flow == MIPS_BRANCH && transfer.target > address &&
		    found < MAX_WAYS_OUT)
			ways_out[found++] = transfer.target;
		if (transfer.flow != MIPS_JUMP)
			address += transfer.size;
		else if (transfer.target <= address && tried < found)
			address = ways_out[tried++];
		else
			address = transfer.target;
	}
	return uses_frame ? STAGE_BEFORE_EPILOGUE : STAGE_UNKNOWN;
}

bool mips_rule_from_prologue(const struct mips_code *code, const struct p2p_site *site,
			     struct p2p_rule *ret)
{
	const bool is_interrupted = site->flags & P2P_SITE_INTERRUPTED;
	const enum stage stage = is_interrupted && !mips_is_amid_prologue(code, site)
					 ? stage_at(code, site->address)
					 : STAGE_BEFORE_EPILOGUE;
	struct prologue prologue;

	if (stage == STAGE_NO_FRAME) {
		*ret = rule_at_entry();
		return true;
	}
	// An interrupted site may be amid the prologue.
	return stage == STAGE_BEFORE_EPILOGUE &&
	       find_prologue(code, site,
			     is_interrupted ? run_end(code, site->address) : site->address,
			     &prologue) &&
	       read_prologue(code, &prologue, site->address, ret);
}
