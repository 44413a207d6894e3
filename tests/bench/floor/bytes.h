// Reading and writing Kafka's big-endian numbers and sized strings.

#pragma once

#include <endian.h>
#include <err.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

struct slice {
    char *at;
    size_t size;
};

struct buffer {
    char *at;
    size_t size, room;
};

// Returns an array with room for `wanted` items, and updates `room`.
static inline void *grown(void *items, size_t *room, size_t wanted, size_t item_size) {
    if (wanted <= *room) return items;
    *room = 2 * wanted;
    items = realloc(items, *room * item_size);
    if (!items) err(1, "realloc");
    return items;
}

static inline struct slice take(struct slice *from, size_t size) {
    if (size > from->size) errx(1, "a frame ends too soon");
    struct slice taken = {from->at, size};
    from->at += size;
    from->size -= size;
    return taken;
}

static inline int64_t load(const char *at, size_t width) {
    uint64_t bits = 0;
    memcpy(&bits, at, width);
    return (int64_t)be64toh(bits) >> (64 - 8 * width);
}

static inline void store(char *at, size_t width, int64_t value) {
    uint64_t bits = htobe64((uint64_t)value << (64 - 8 * width));
    memcpy(at, &bits, width);
}

static inline int64_t get(struct slice *from, size_t width) { return load(take(from, width).at, width); }

// Null reads as empty.
static inline struct slice get_string(struct slice *from) {
    int64_t size = get(from, 2);
    return take(from, size < 0 ? 0 : size);
}

static inline char *extend(struct buffer *to, size_t size) {
    to->at = grown(to->at, &to->room, to->size + size, 1);
    to->size += size;
    return to->at + to->size - size;
}

// Returns the number's position, for one that is known only later.
static inline size_t put(struct buffer *to, size_t width, int64_t value) {
    store(extend(to, width), width, value);
    return to->size - width;
}

static inline void put_bytes(struct buffer *to, struct slice bytes) {
    memcpy(extend(to, bytes.size), bytes.at, bytes.size);
}

static inline void put_string(struct buffer *to, struct slice text) {
    put(to, 2, text.size);
    put_bytes(to, text);
}

static inline struct slice text(char *string) { return (struct slice){string, strlen(string)}; }
