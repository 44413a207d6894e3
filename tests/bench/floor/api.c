// One old version of each request that the benchmark's client needs.

#include "floor.h"

#include <unistd.h>

enum { NONE = 0, UNKNOWN_TOPIC = 3, UNSUPPORTED_VERSION = 35, ABSENT = -1, EARLIEST = -2 };
enum { API_VERSIONS = 18 };

struct exchange {
    struct connection *connection;
    struct slice frame, in; // all of the request, and what is left to read
    struct buffer *out;
    int version;
    size_t file_bytes; // of the reply, beyond those in `out`
    ticket after;
    bool parked;
};

// Copies a number from the request to the reply.
static int64_t echo(struct exchange *x, size_t width) {
    int64_t value = get(&x->in, width);
    put(x->out, width, value);
    return value;
}

static struct slice echo_string(struct exchange *x) {
    struct slice string = get_string(&x->in);
    put_string(x->out, string);
    return string;
}

static void produce(struct exchange *x) {
    get_string(&x->in);  // transactional id
    take(&x->in, 2 + 4); // acks, timeout
    for (int topics = echo(x, 4); topics > 0; topics--) {
        struct topic *t = topic_find(echo_string(x));
        for (int partitions = echo(x, 4); partitions > 0; partitions--) {
            int64_t index = echo(x, 4), size = get(&x->in, 4);
            put(x->out, 2, NONE);
            put(x->out, 8, replicate(t, index, take(&x->in, size)));
            put(x->out, 8, ABSENT); // append time
        }
    }
    put(x->out, 4, 0); // throttle
    x->after = issued;
}

static void put_records(struct exchange *x, int file, struct range records) {
    put(x->out, 2, NONE);
    put(x->out, 8, records.watermark);
    put(x->out, 8, records.watermark); // last stable offset
    put(x->out, 4, 0);                 // aborted transactions
    put(x->out, 4, records.size);
    if (records.size >= SHORTEST_SENDFILE) {
        connection_queue_file(x->connection, file, records.from, records.size);
        x->file_bytes += records.size;
    } else if (pread(file, extend(x->out, records.size), records.size, records.from) < 0) {
        err(1, "pread");
    }
}

// Answers only for the partitions that have records, as a fetch session would, and counts them.
static int fetch_topic(struct exchange *x) {
    struct topic *t = topic_find(echo_string(x));
    size_t count_at = put(x->out, 4, 0);
    int count = 0;
    for (int partitions = get(&x->in, 4); partitions > 0; partitions--) {
        int64_t index = get(&x->in, 4), offset = get(&x->in, 8), most_bytes = get(&x->in, 4);
        if (!t) continue; // deleted while the fetch waited
        struct partition *p = partition_of(t, index);
        struct range records = log_read(p, offset, most_bytes);
        if (records.size == 0) continue;
        put(x->out, 4, index);
        put_records(x, p->file, records);
        count++;
    }
    store(x->out->at + count_at, 4, count);
    return count;
}

static void fetch(struct exchange *x) {
    struct connection *c = x->connection;
    take(&x->in, 4); // replica id
    int64_t wait_ms = get(&x->in, 4);
    take(&x->in, 4 + 4 + 1); // least and most bytes, isolation
    put(x->out, 4, 0);       // throttle
    int found = 0;
    for (int topics = echo(x, 4); topics > 0; topics--) found += fetch_topic(x);
    if (found == 0 && c->parked_fetch.size == 0) {
        put_bytes(&c->parked_fetch, x->frame);
        c->parked_until = ticks + wait_ms / TICK_MS;
    }
    x->parked = found == 0 && ticks < c->parked_until;
    if (!x->parked) c->parked_fetch.size = 0;
}

void fetches_resume(void) {
    static int64_t seen;
    if (seen == committed + ticks) return; // Both only grow.
    seen = committed + ticks;
    for (struct connection *c = connections; c; c = c->next)
        if (c->parked_fetch.size > 0) serve(c, (struct slice){c->parked_fetch.at, c->parked_fetch.size});
}

static void list_offsets(struct exchange *x) {
    take(&x->in, 4); // replica id
    for (int topics = echo(x, 4); topics > 0; topics--) {
        struct topic *t = topic_find(echo_string(x));
        for (int partitions = echo(x, 4); partitions > 0; partitions--) {
            struct partition *p = partition_of(t, echo(x, 4));
            put(x->out, 2, NONE);
            put(x->out, 8, ABSENT); // timestamp
            put(x->out, 8, get(&x->in, 8) == EARLIEST ? 0 : log_read(p, 0, 0).watermark);
        }
    }
}

static void put_all_nodes(struct buffer *out) {
    put(out, 4, node_count);
    for (int id = 1; id <= node_count; id++) put(out, 4, id);
}

static void describe_topic(struct buffer *out, struct slice name) {
    struct topic *t = topic_find(name);
    put(out, 2, t ? NONE : UNKNOWN_TOPIC);
    put_string(out, name);
    put(out, 1, false); // internal
    put(out, 4, t ? t->partition_count : 0);
    for (int index = 0; t && index < t->partition_count; index++) {
        put(out, 2, NONE);
        put(out, 4, index);
        put(out, 4, 1 + index % node_count); // leader
        put(out, 4, ABSENT);                 // its epoch
        put_all_nodes(out);                  // replicas
        put_all_nodes(out);                  // in sync
        put(out, 4, 0);                      // offline
    }
    put(out, 4, 0); // authorized operations
}

static void metadata(struct exchange *x) {
    put(x->out, 4, 0); // throttle
    put(x->out, 4, node_count);
    for (int node = 0; node < node_count; node++) {
        put(x->out, 4, 1 + node);
        put_string(x->out, text("127.0.0.1"));
        put(x->out, 4, ports[node]);
        put(x->out, 2, ABSENT); // rack
    }
    put_string(x->out, text("floor")); // cluster id
    put(x->out, 4, 1);                 // controller
    for (int topics = echo(x, 4); topics > 0; topics--) describe_topic(x->out, get_string(&x->in));
    put(x->out, 4, 0); // authorized operations
}

static void create_topic(struct exchange *x) {
    if (echo(x, 4) != 1) errx(1, "topics are created one at a time");
    struct slice name = echo_string(x);
    int partition_count = get(&x->in, 4);
    topic_create(name, partition_count);
    peers_announce(name, partition_count);
    put(x->out, 2, NONE);
}

static void delete_topics(struct exchange *x) {
    for (int topics = echo(x, 4); topics > 0; topics--) {
        struct slice name = echo_string(x);
        topic_delete(name);
        peers_announce(name, 0);
        put(x->out, 2, NONE);
    }
}

static void init_producer_id(struct exchange *x) {
    put(x->out, 4, 0); // throttle
    put(x->out, 2, NONE);
    put(x->out, 8, 1); // id
    put(x->out, 2, 0); // epoch
}

static void api_versions(struct exchange *);

static const struct api {
    int key, version;
    void (*answer)(struct exchange *);
} apis[] = {
    {0, 3, produce},       {1, 4, fetch},          {2, 1, list_offsets},      {3, 8, metadata},
    {19, 0, create_topic}, {20, 0, delete_topics}, {22, 0, init_producer_id}, {API_VERSIONS, 0, api_versions},
};
enum { API_COUNT = sizeof apis / sizeof *apis };

static void api_versions(struct exchange *x) {
    put(x->out, 2, x->version == 0 ? NONE : UNSUPPORTED_VERSION);
    put(x->out, 4, API_COUNT);
    for (const struct api *api = apis; api < apis + API_COUNT; api++) {
        put(x->out, 2, api->key);
        put(x->out, 2, api->version);
        put(x->out, 2, api->version);
    }
}

static const struct api *find_api(int key, int version) {
    for (const struct api *api = apis; api < apis + API_COUNT; api++)
        if (api->key == key && (api->version == version || key == API_VERSIONS)) return api;
    errx(1, "no version %d of API %d", version, key);
}

void serve(struct connection *c, struct slice frame) {
    struct exchange x = {.connection = c, .frame = frame, .in = frame, .out = &c->out};
    int key = get(&x.in, 2);
    if (key < 0) {
        peer_serve(c, frame);
        return;
    }
    x.version = get(&x.in, 2);
    size_t size_at = put(x.out, 4, 0);
    echo(&x, 4);       // correlation id
    get_string(&x.in); // client id
    find_api(key, x.version)->answer(&x);
    store(c->out.at + size_at, 4, c->out.size - size_at - 4 + x.file_bytes);
    if (x.parked) c->out.size = size_at;
    else connection_queue(c, x.after);
}
