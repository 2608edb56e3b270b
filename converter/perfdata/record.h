// One record, and the kinds that describe processes and their code.
//
//     | u32 type | u16 misc | u16 size | body ... | trailer |
//     <------------------------- size --------------------->
//
// The kernel's records are multiples of 8 bytes long. Some of perf's own are not, and misalign all
// that follows, so nothing is read through a cast. perf's records have no trailer, and two of them,
// TRACING_DATA and AUXTRACE, are followed by bytes that `size` leaves out.
#pragma once

#include "perfdata/recording.h"

struct record {
	uint32_t type;
	uint16_t misc;
	struct span body;    // what follows the header
	struct span payload; // tracing data, which follows its record

	// Where it came from.
	struct block *block;
	const char *part; // the file within a directory, or NULL
	uint64_t offset;  // there; of the record that held it, if it was compressed
	bool was_compressed;
};

// Reads the header at the start of `bytes`; false unless the whole record is there.
static inline bool record_parse(struct span bytes, bool big_endian, struct record *ret)
{
	if (bytes.size < RECORD_HEADER_SIZE)
		return false;

	size_t size = load_u16(bytes.data + 6, big_endian);
	if (size < RECORD_HEADER_SIZE || size > bytes.size)
		return false;
	ret->type = load_u32(bytes.data, big_endian);
	ret->misc = load_u16(bytes.data + 4, big_endian);
	ret->body = (struct span){ bytes.data + RECORD_HEADER_SIZE, size - RECORD_HEADER_SIZE };
	return true;
}

// Header and body.
static inline struct span record_bytes(const struct record *record)
{
	return (struct span){ record->body.data - RECORD_HEADER_SIZE,
			      record->body.size + RECORD_HEADER_SIZE };
}

bool record_type_is_known(uint32_t type);

// No future kernel or perf will use such a type.
static inline bool record_type_is_impossible(uint32_t type)
{
	return !type || type > UINT16_MAX;
}

// Whether `tail`, the end of a record's body, ends in whole records with a sample among them. Then
// damage has enlarged the record's size, to one that happens to lead to a later record.
bool record_hides_samples(struct span tail, bool big_endian);

// How many records had some fault, and which was the first.
struct record_count {
	uint64_t count;
	uint32_t type;
	const char *part;
	uint64_t offset;
};

void record_count_add(struct record_count *counted, const struct record *record);
void record_count_merge(struct record_count *into, const struct record_count *other);

// What ends every record from the kernel but a sample. Absent members are 0, or -1 for ids.
//
// It is there if the attr has `sample_id_all`, with a word for each of these that `sample_type`
// has:
//
//     | pid, tid | time | id | stream id | cpu, unused | identifier |
//
// Where perf makes up a record for what existed before it started, the trailer is zeros.
struct trailer {
	uint32_t pid, tid, cpu;
	uint64_t time;
	struct span body; // the record's, without the trailer
};

// False if the record is too short.
bool trailer_parse(const struct recording *recording, const struct record *record,
		   struct trailer *ret);

// For the kernel's image, `offset` is no file offset: it is the address of the symbol whose name
// ends the path (Linux's tools/perf/util/synthetic-events.c).
struct mmap_record {
	uint32_t pid;
	uint64_t start, size, offset;
	uint64_t inode, inode_generation; // 0 if they were not recorded
	uint32_t protection;		  // likewise
	struct build_id build_id;
	struct span path;
	bool is_executable;
};

struct comm_record {
	uint32_t pid, tid;
	struct span name;
};

struct fork_record {
	uint32_t pid, parent_pid, tid, parent_tid;
};

struct ksymbol_record {
	uint64_t start, size;
	struct span name;
	bool is_removal;
};

// These take a cursor over the trailer's `body`, which overruns if the record is too short.
struct mmap_record mmap_record_parse(const struct record *record, struct cursor *in);
struct comm_record comm_record_parse(struct cursor *in);
struct fork_record fork_record_parse(struct cursor *in);
struct ksymbol_record ksymbol_record_parse(struct cursor *in);
