// The registers of a frame, and the stack dump that its callers' are recovered from.
#pragma once

#include "base/address.h"
#include "unwind/rule.h"

struct stack_dump {
	struct span bytes;
	struct vaddr address; // of the first byte
	uint64_t word_mask;
	uint8_t slot_size;
	bool big_endian;
};

struct registers {
	uint64_t known; // a bit per slot
	uint64_t values[P2P_MAX_REGISTERS];
};

// Why a value could not be had.
enum fetch {
	FETCH_OK,
	FETCH_PAST_DUMP,
	FETCH_BELOW_DUMP,
	FETCH_UNKNOWN, // a register has been lost, or an expression is bad
};

static inline enum fetch stack_dump_read(const struct stack_dump *dump, struct vaddr address,
					 uint64_t *ret)
{
	address.value &= dump->word_mask;

	uint64_t offset = address.value - dump->address.value;
	if (UNLIKELY(!span_holds(dump->bytes, offset, dump->slot_size)))
		return address.value < dump->address.value ? FETCH_BELOW_DUMP : FETCH_PAST_DUMP;
	*ret = dump->slot_size == 8 ? load_u64(dump->bytes.data + offset, dump->big_endian)
				    : load_u32(dump->bytes.data + offset, dump->big_endian);
	return FETCH_OK;
}

static inline enum fetch registers_read(const struct registers *registers, uint8_t slot,
					uint64_t *ret)
{
	if (slot >= P2P_MAX_REGISTERS || !(registers->known >> slot & 1))
		return FETCH_UNKNOWN;
	*ret = registers->values[slot];
	return FETCH_OK;
}

static inline void registers_write(struct registers *registers, uint8_t slot, uint64_t value)
{
	registers->values[slot] = value;
	registers->known |= UINT64_C(1) << slot;
}

static inline void registers_forget(struct registers *registers, uint8_t slot)
{
	if (slot < P2P_MAX_REGISTERS)
		registers->known &= ~(UINT64_C(1) << slot);
}
