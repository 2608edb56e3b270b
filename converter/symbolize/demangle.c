#include "symbolize/demangle.h"

#include <errno.h>
#include <libiberty/demangle.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "base/shortage.h"
#include "base/text.h"

enum {
	// The demangler puts on the stack up to 64 bytes for each template times each reference.
	MAX_TEMPLATES_TIMES_REFERENCES = 32768,
	// With no more back-references than this, a name cannot stand for a huge tree.
	HARMLESS_REFERENCES = 24,
};

struct output {
	sigjmp_buf give_up;
	size_t size;
	char text[MAX_DEMANGLED_SIZE];
};

static _Thread_local struct output *volatile timed_output;

static void append(const char *text, size_t size, void *context)
{
	struct output *out = context;

	if (size >= sizeof(out->text) - out->size)
		siglongjmp(out->give_up, 1);
	if (size) // an empty Rust name comes as NULL
		memcpy(out->text + out->size, text, size);
	out->size += size;
}

// Rust goes first, since its older names are valid C++ too.
static bool run_demanglers(const char *name, struct output *out, bool is_timed)
{
	if (sigsetjmp(out->give_up, is_timed))
		return false;
	timed_output = is_timed ? out : NULL;
	out->size = 0;
	errno = 0;
	bool is_rust = rust_demangle_callback(name, 0, append, out);
	shortage_note(errno); // it allocates to decode Punycode
	if (is_rust)
		return true;
	out->size = 0;
	return cplus_demangle_v3_callback(name, DMGL_NO_RECURSE_LIMIT, append, out);
}

static void on_time_up(int number)
{
	(void)number;
	if (timed_output)
		siglongjmp(timed_output->give_up, 1);
}

static void install_handler(void)
{
	struct sigaction action = { .sa_handler = on_time_up, .sa_flags = SA_RESTART };

	sigaction(SIGVTALRM, &action, NULL);
}

// A short name can keep libiberty busy for years without printing anything, so only a timer can
// stop it. It is safe to leave: all that it works with is on the stack.
static bool run_against_timer(const char *name, struct output *out)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	struct sigevent event = { .sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGVTALRM };
	struct itimerspec limit = { .it_value.tv_nsec = MAX_DEMANGLING_MILLISECONDS * 1000000L };
	timer_t timer;

	pthread_once(&once, install_handler);
	event._sigev_un._tid = gettid();
	if (timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &timer))
		return run_demanglers(name, out, false); // nearly all such names are harmless

	timer_settime(timer, 0, &limit, NULL);
	bool done = run_demanglers(name, out, true);
	timed_output = NULL;
	timer_delete(timer);
	return done;
}

static size_t count_any(const char *text, const char *characters)
{
	size_t count = 0;

	for (; (text = strpbrk(text, characters)); text++)
		count++;
	return count;
}

// C++ pack expansions search a tree of back-references; Rust's binders count to any number.
static bool may_take_long(const char *name)
{
	if (text_starts_with(name, "_R"))
		return strstr(name, "FG") || strstr(name, "DG");
	return count_any(name, "_") > HARMLESS_REFERENCES;
}

// The length of the parameter list and qualifiers at `text`, if a local name follows them.
static size_t enclosing_parameters(const char *text)
{
	static const char *const qualifiers[] = { " const", " volatile", " &&", " &" };
	const char *at = text;

	if (text_starts_with(text, "(anonymous namespace)"))
		return 0;
	for (size_t depth = 0; *at;) {
		depth += (size_t)((*at == '(') - (*at == ')'));
		at++;
		if (!depth)
			break;
	}
	for (size_t i = 0; i < COUNT_OF(qualifiers); i++)
		if (text_starts_with(at, qualifiers[i]))
			at += strlen(qualifiers[i]);
	return text_starts_with(at, "::") ? (size_t)(at - text) : 0;
}

// libiberty leaves them on the function around a local name, as in "f(int)::Local::run".
static size_t drop_enclosing_parameters(char *text)
{
	char *to = text;

	for (const char *from = text; *from;) {
		if (*from == '(' && to > text && to[-1] != ' ' && to[-1] != '<')
			from += enclosing_parameters(from);
		*to++ = *from++;
	}
	return (size_t)(to - text);
}

const char *demangle(const char *name, struct arena *arena)
{
	if (!text_starts_with(name, "_Z") && !text_starts_with(name, "_R"))
		return NULL;
	if (strnlen(name, MAX_MANGLED_SIZE + 1) > MAX_MANGLED_SIZE ||
	    count_any(name, "I") * count_any(name, "RO") > MAX_TEMPLATES_TIMES_REFERENCES)
		return NULL;

	struct output out;
	if (!(may_take_long(name) ? run_against_timer(name, &out)
				  : run_demanglers(name, &out, false)))
		return NULL;
	out.text[out.size] = '\0';
	return out.size ? arena_copy(arena, out.text, drop_enclosing_parameters(out.text)) : NULL;
}
