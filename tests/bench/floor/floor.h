// The floor: what it costs only to move the benchmark's bytes between sockets and files.
//
// It speaks just enough of Kafka's protocol for the benchmark's client, on loopback. It checks no
// batch, remembers no producer, survives no restart, and exits on anything that it does not expect.

#pragma once
#define _GNU_SOURCE

#include <err.h>
#include <stdbool.h>
#include <sys/types.h>

#include "bytes.h"

enum { KIB = 1024, MIB = 1024 * KIB, MOST_NODES = 9 };

// main.c

// Nodes are numbered from 0 here, and from 1 on the wire.
extern int self, node_count, ports[MOST_NODES];

// The loop ticks this often, so that no wait needs a timer of its own.
enum { TICK_MS = 250 };
extern int64_t ticks;

// connection.c

// A ticket numbers the batches that a node has taken as leader. Ticket 0 is always committed.
typedef int64_t ticket;

// A piece of output is a range of a file, or of the connection's `out` if `file` is IN_MEMORY.
enum { IN_MEMORY = -1 };
struct piece {
    int file;
    off_t from, to;
    ticket after;
};

struct connection {
    int socket;
    struct buffer in, out;
    struct piece *pieces;
    size_t first_piece, piece_count, piece_room;
    size_t queued; // how much of `out` is in pieces
    bool full;     // the socket takes no more for now
    struct buffer parked_fetch;
    int64_t parked_until;
    struct connection *next;
};

// Fewer bytes are copied into `out`, because a call of their own would cost more.
enum { SHORTEST_SENDFILE = 64 * KIB };

extern int poller;
extern struct connection *connections;

struct connection *connection_open(int socket);
void connection_ready(struct connection *, uint32_t events);
// Lets what has been put into `out` leave, once the ticket is committed.
void connection_queue(struct connection *, ticket after);
void connection_queue_file(struct connection *, int file, off_t from, size_t size);
void connections_flush(void);

// log.c

struct batch {
    int64_t offset;
    off_t position;
    ticket ticket;
};

struct partition {
    int file;
    bool unsynced;
    off_t reserved, padded;
    // One more than `batch_count`: the last says where the log ends.
    struct batch *batches;
    size_t batch_count, batch_room;
};

struct topic {
    char name[64];
    int partition_count;
    struct partition *partitions;
    struct topic *next;
};

struct range {
    off_t from;
    size_t size;
    int64_t watermark;
};

void topic_create(struct slice name, int partition_count);
void topic_delete(struct slice name);
struct topic *topic_find(struct slice name);
struct partition *partition_of(struct topic *, int64_t index);
// Stamps the batch with its offset, writes it, and returns where it went.
struct batch log_append(struct partition *, struct slice batch, ticket);
// Whole committed batches from an offset on: one at least, and more while they fit.
struct range log_read(const struct partition *, int64_t offset, size_t most_bytes);
void logs_sync_in_background(void);

// peers.c

extern ticket issued, committed;

void peers_connect(void);
void peers_announce(struct slice name, int partition_count);
// Appends as the leader under the next ticket, and returns the batch's offset.
int64_t replicate(struct topic *, int64_t index, struct slice batch);
void peer_serve(struct connection *, struct slice frame);
void peers_acknowledge(void);

// api.c

void serve(struct connection *, struct slice frame);
void fetches_resume(void);
