// Writes indented JSON into memory. Running out of memory sticks, and json_flush() reports it.
#pragma once

#include "base/buffer.h"

// A zeroed struct is ready for one value.
struct json {
	struct buffer text;
	unsigned depth;
	bool needs_comma, failed;
};

// `key` is NULL except within an object. `bracket` is one of {[ to open, and one of }] to close.
void json_open(struct json *json, const char *key, char bracket);
void json_close(struct json *json, char bracket);
// NULL gives null. Bad UTF-8 becomes the text \xNN, as it does in a profile.
void json_string(struct json *json, const char *key, const char *text);
void json_number(struct json *json, const char *key, uint64_t number);
void json_share(struct json *json, const char *key, uint64_t part, uint64_t whole);
void json_bool(struct json *json, const char *key, bool value);

// Writes out what has gathered. Returns 0 or an errno value.
int json_flush(struct json *json, int fd);
void json_release(struct json *json);
