// Frames in, and bytes and ranges of files out.

#include "floor.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <unistd.h>

enum { PREFIX = 4, SHORTEST_READ = 256 * KIB, HUGE_PAGE = 2 * MIB };

int poller;
struct connection *connections;

static void set_tcp(struct connection *c, int option, int value) {
    setsockopt(c->socket, IPPROTO_TCP, option, &value, sizeof value);
}

static void watch(struct connection *c, int operation) {
    struct epoll_event event = {.events = EPOLLIN | (c->full ? EPOLLOUT : 0), .data.ptr = c};
    if (epoll_ctl(poller, operation, c->socket, &event)) err(1, "epoll_ctl");
}

struct connection *connection_open(int socket) {
    struct connection *c = malloc(sizeof *c);
    if (!c || fcntl(socket, F_SETFL, O_NONBLOCK)) err(1, "opening a connection");
    *c = (struct connection){.socket = socket, .next = connections};
    set_tcp(c, TCP_NODELAY, 1);
    watch(c, EPOLL_CTL_ADD);
    return connections = c;
}

static void connection_close(struct connection *c) {
    struct connection **link = &connections;
    while (*link != c) link = &(*link)->next;
    *link = c->next;
    close(c->socket);
    free(c->in.at);
    free(c->out.at);
    free(c->pieces);
    free(c->parked_fetch.at);
    free(c);
}

// How much is still to come of the frame that these bytes begin, as far as they tell.
static ssize_t missing(struct slice bytes) {
    return PREFIX + (bytes.size < PREFIX ? 0 : load(bytes.at, PREFIX)) - (ssize_t)bytes.size;
}

static void serve_whole_frames(struct connection *c) {
    struct slice rest = {c->in.at, c->in.size};
    while (missing(rest) <= 0) {
        size_t size = get(&rest, PREFIX);
        serve(c, take(&rest, size));
    }
    if (rest.at != c->in.at) memmove(c->in.at, rest.at, rest.size);
    c->in.size = rest.size;
}

// As Carril does for its large buffers.
static void prefer_huge_pages(void *at, size_t size) {
    size_t skipped = -(uintptr_t)at % HUGE_PAGE;
    if (size >= skipped + HUGE_PAGE) madvise((char *)at + skipped, (size - skipped) / HUGE_PAGE * HUGE_PAGE, MADV_HUGEPAGE);
}

// A long frame is read just to its end, so that little of the next one has to be moved.
static void receive(struct connection *c) {
    ssize_t wanted = missing((struct slice){c->in.at, c->in.size});
    if (wanted < SHORTEST_READ) wanted = SHORTEST_READ;
    size_t room = c->in.room;
    c->in.at = grown(c->in.at, &c->in.room, c->in.size + wanted, 1);
    if (c->in.room > room) prefer_huge_pages(c->in.at, c->in.room);
    ssize_t got = recv(c->socket, c->in.at + c->in.size, wanted, 0);
    if (got > 0) {
        c->in.size += got;
        serve_whole_frames(c);
    } else if (got == 0 || errno != EAGAIN) {
        connection_close(c);
    }
}

void connection_ready(struct connection *c, uint32_t events) {
    if (events & EPOLLOUT) {
        c->full = false;
        watch(c, EPOLL_CTL_MOD);
    }
    if (events & ~EPOLLOUT) receive(c);
}

static void add_piece(struct connection *c, struct piece piece) {
    c->pieces = grown(c->pieces, &c->piece_room, c->piece_count + 1, sizeof piece);
    c->pieces[c->piece_count++] = piece;
}

void connection_queue(struct connection *c, ticket after) {
    if (c->queued < c->out.size) add_piece(c, (struct piece){IN_MEMORY, c->queued, c->out.size, after});
    c->queued = c->out.size;
}

void connection_queue_file(struct connection *c, int file, off_t from, size_t size) {
    connection_queue(c, 0);
    add_piece(c, (struct piece){file, from, from + size, 0});
}

static bool is_due(const struct connection *c, size_t piece) {
    return piece < c->piece_count && c->pieces[piece].after <= committed;
}

// Returns the next piece, joined with those that follow it in memory.
static struct piece *gather(struct connection *c) {
    struct piece *piece = &c->pieces[c->first_piece];
    for (; piece->file == IN_MEMORY && is_due(c, c->first_piece + 1) && piece[1].file == IN_MEMORY; piece++) {
        piece[1].from = piece->from;
        c->first_piece++;
    }
    return piece;
}

static bool send_whole(struct connection *c, struct piece *piece) {
    size_t size = piece->to - piece->from;
    ssize_t sent = piece->file == IN_MEMORY ? send(c->socket, c->out.at + piece->from, size, 0)
                                            : sendfile(c->socket, piece->file, &(off_t){piece->from}, size);
    if (sent > 0) piece->from += sent;
    return piece->from == piece->to;
}

// A send that fails is taken for a full socket; the read that follows finds it closed.
static void flush(struct connection *c) {
    gather(c);
    bool corked = is_due(c, c->first_piece + 1);
    if (corked) set_tcp(c, TCP_CORK, 1);
    while (!c->full && is_due(c, c->first_piece)) {
        if (send_whole(c, gather(c))) c->first_piece++;
        else c->full = true;
    }
    if (corked) set_tcp(c, TCP_CORK, 0);
    if (c->full) watch(c, EPOLL_CTL_MOD);
    if (c->first_piece == c->piece_count) c->first_piece = c->piece_count = c->queued = c->out.size = 0;
}

void connections_flush(void) {
    for (struct connection *c = connections; c; c = c->next)
        if (!c->full && is_due(c, c->first_piece)) flush(c);
}
