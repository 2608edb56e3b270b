#include "perfdata/feed.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/arithmetic.h"
#include "base/memory.h"

enum {
	PIPE_CAPACITY = 1 << 20,
	PIECE_SIZE = 1 << 20,
	MAX_PIECES = 64, // read ahead; past them the writer has to wait
	NANOSECONDS_PER_MILLISECOND = 1000000,
};

// Bytes that have been read ahead.
struct piece {
	struct piece *next;
	size_t start, end;
	uint8_t data[];
};

void feed_init(struct feed *feed, int fd)
{
	struct stat status;

	*feed = (struct feed){ .fd = fd, .patience = WAIT_FOR_EVER, .stop_fd = -1 };
	feed->is_pipe =
		!fstat(fd, &status) && (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode));
	fcntl(fd, F_SETPIPE_SZ, PIPE_CAPACITY); // fewer wake-ups, if it is a pipe and we may
}

static void drop_first_piece(struct feed *feed)
{
	struct piece *piece = feed->first;

	feed->first = piece->next;
	if (!--feed->piece_count)
		feed->last = NULL;
	free(piece);
}

static void note_end(struct feed *feed)
{
	feed->is_at_end = true;
	if (feed->open_pipe)
		*feed->open_pipe = -1;
}

void feed_announce(struct feed *feed, atomic_int *open_pipe)
{
	feed->open_pipe = open_pipe;
	if (open_pipe && feed->is_pipe && !feed->is_at_end)
		*open_pipe = feed->fd;
}

void feed_release(struct feed *feed)
{
	note_end(feed);
	while (feed->first)
		drop_first_piece(feed);
}

// Whether a read is worth trying before the patience is used up.
static bool wait_for_bytes(struct feed *feed)
{
	struct pollfd watch = { .fd = feed->fd, .events = POLLIN };

	while (!poll(&watch, 1, 0)) {
		if (feed->patience <= 0)
			return false;

		const int64_t start = nanoseconds_now();
		const bool is_limited = feed->patience != WAIT_FOR_EVER;
		poll(&watch, 1,
		     is_limited ? (int)(feed->patience / NANOSECONDS_PER_MILLISECOND + 1) : -1);
		if (is_limited)
			feed->patience -= nanoseconds_now() - start;
		feed->has_waited = true;
	}
	return true;
}

static size_t take_from_pieces(struct feed *feed, uint8_t *buffer, size_t size)
{
	while (feed->first && feed->first->start == feed->first->end)
		drop_first_piece(feed);

	struct piece *piece = feed->first;
	if (!piece)
		return 0;
	size = MIN(size, piece->end - piece->start);
	memcpy(buffer, piece->data + piece->start, size);
	piece->start += size;
	return size;
}

int feed_read(struct feed *feed, uint8_t *buffer, size_t size, size_t *got)
{
	*got = take_from_pieces(feed, buffer, size);
	// A terminal would wait for a second end.
	while (!*got && !feed->is_at_end && wait_for_bytes(feed)) {
		const ssize_t count = read(feed->fd, buffer, size);
		if (count < 0 && errno != EINTR && errno != EAGAIN) // it may be non-blocking
			return errno;
		if (!count)
			note_end(feed);
		*got = (size_t)MAX(count, 0);
	}
	feed->consumed += *got;
	return 0;
}

// NULL at the limit, and when memory ran out.
static struct piece *piece_with_room(struct feed *feed)
{
	if (feed->last && feed->last->end < PIECE_SIZE)
		return feed->last;

	struct piece *piece = feed->piece_count < MAX_PIECES
				      ? memory_new_raw(1, sizeof(*piece) + PIECE_SIZE)
				      : NULL;
	if (!piece)
		return NULL;
	*piece = (struct piece){ 0 };
	*(feed->last ? &feed->last->next : &feed->first) = piece;
	feed->piece_count++;
	return feed->last = piece;
}

// It stops at the end or at any trouble, which feed_read() then meets for itself.
static void *read_ahead(void *argument)
{
	struct feed *feed = argument;
	struct pollfd watches[] = { { .fd = feed->stop_fd, .events = POLLIN },
				    { .fd = feed->fd, .events = POLLIN } };

	while (poll(watches, COUNT_OF(watches), -1) > 0 && !watches[0].revents) {
		struct piece *piece = piece_with_room(feed);
		const ssize_t count =
			piece ? read(feed->fd, piece->data + piece->end, PIECE_SIZE - piece->end)
			      : 0;
		if (count <= 0)
			break;
		piece->end += (size_t)count;
	}
	return NULL;
}

// A writer that has never kept us waiting, such as cat, would only fill the memory.
void feed_begin_reading_ahead(struct feed *feed)
{
	if (!feed->is_pipe || feed->is_at_end || !feed->has_waited)
		return;
	feed->has_waited = false;
	feed->stop_fd = eventfd(0, EFD_CLOEXEC);
	if (feed->stop_fd >= 0 && pthread_create(&feed->thread, NULL, read_ahead, feed)) {
		close(feed->stop_fd);
		feed->stop_fd = -1;
	}
}

void feed_end_reading_ahead(struct feed *feed)
{
	if (feed->stop_fd < 0)
		return;
	eventfd_write(feed->stop_fd, 1);
	pthread_join(feed->thread, NULL);
	close(feed->stop_fd);
	feed->stop_fd = -1;
	feed->has_waited = feed->piece_count < MAX_PIECES;
}
