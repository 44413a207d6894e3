// Replication to every other node, over one connection for each pair. No node is ever absent.

#include "floor.h"

#include <netinet/in.h>
#include <unistd.h>

// These stand where a request has its API key, which is never negative.
enum message { HELLO = -1, TOPIC = -2, BATCH = -3, WRITTEN = -4 };

enum { REDIAL_US = 10000 };

struct peer {
    struct connection *connection;
    ticket written;            // of our batches, by the peer
    ticket received, answered; // of the peer's batches, by us
};

ticket issued, committed;

static struct peer peers[MOST_NODES];

static struct buffer *begin(struct connection *c, enum message kind, size_t size) {
    if (!c) errx(1, "a peer has not connected");
    put(&c->out, 4, 2 + size);
    put(&c->out, 2, kind);
    return &c->out;
}

static int dial(int port) {
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
    for (;; usleep(REDIAL_US)) {
        int dialled = socket(AF_INET, SOCK_STREAM, 0);
        if (connect(dialled, (struct sockaddr *)&address, sizeof address) == 0) return dialled;
        close(dialled);
    }
}

// The lower node dials. It greets before it serves anyone, so nodes that answer are connected.
void peers_connect(void) {
    for (int node = self + 1; node < node_count; node++) {
        struct connection *c = peers[node].connection = connection_open(dial(ports[node]));
        put(begin(c, HELLO, 1), 1, self);
        connection_queue(c, 0);
    }
    connections_flush();
}

// A topic with no partitions is deleted.
void peers_announce(struct slice name, int partition_count) {
    for (int node = 0; node < node_count; node++) {
        if (node == self) continue;
        struct buffer *out = begin(peers[node].connection, TOPIC, 2 + name.size + 4);
        put_string(out, name);
        put(out, 4, partition_count);
        connection_queue(peers[node].connection, 0);
    }
}

static void commit(void) {
    committed = issued;
    for (int node = 0; node < node_count; node++)
        if (node != self && peers[node].written < committed) committed = peers[node].written;
}

int64_t replicate(struct topic *t, int64_t index, struct slice batch) {
    struct partition *p = partition_of(t, index);
    struct batch placed = log_append(p, batch, ++issued);
    struct slice name = text(t->name);
    for (int node = 0; node < node_count; node++) {
        if (node == self) continue;
        struct connection *c = peers[node].connection;
        struct buffer *out = begin(c, BATCH, 2 + name.size + 4 + batch.size);
        put_string(out, name);
        put(out, 4, index);
        if (batch.size < SHORTEST_SENDFILE) put_bytes(out, batch);
        else connection_queue_file(c, p->file, placed.position, batch.size);
        connection_queue(c, 0);
    }
    commit();
    return placed.offset;
}

static struct peer *peer_on(const struct connection *c) {
    for (int node = 0; node < node_count; node++)
        if (peers[node].connection == c) return &peers[node];
    errx(1, "a peer did not greet");
}

static void greet(struct connection *c, int64_t node) {
    if (node < 0 || node >= self) errx(1, "an unknown peer greets");
    peers[node].connection = c;
}

static void learn_topic(struct slice frame) {
    struct slice name = get_string(&frame);
    int partition_count = get(&frame, 4);
    if (partition_count > 0) topic_create(name, partition_count);
    else topic_delete(name);
}

static void follow(struct peer *leader, struct slice frame) {
    struct topic *t = topic_find(get_string(&frame));
    struct partition *p = partition_of(t, get(&frame, 4));
    log_append(p, frame, 0);
    leader->received++;
}

void peer_serve(struct connection *c, struct slice frame) {
    switch (get(&frame, 2)) {
    case HELLO: greet(c, get(&frame, 1)); break;
    case TOPIC: learn_topic(frame); break;
    case BATCH: follow(peer_on(c), frame); break;
    case WRITTEN:
        peer_on(c)->written = get(&frame, 8);
        commit();
        break;
    default: errx(1, "an unknown message");
    }
}

void peers_acknowledge(void) {
    for (struct peer *peer = peers; peer < peers + node_count; peer++) {
        if (peer->answered == peer->received) continue;
        peer->answered = peer->received;
        put(begin(peer->connection, WRITTEN, 8), 8, peer->answered);
        connection_queue(peer->connection, 0);
    }
}
