// Topics, with one file for each partition and an index of its batches in memory.

#include "floor.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/uio.h>
#include <unistd.h>

// Where a batch's header has the two fields that are touched.
enum { BASE_OFFSET = 0, LAST_OFFSET_DELTA = 23, HEADER_SIZE = 61 };

static struct topic *topics;

static const char *file_name(const struct topic *t, int index) {
    static char name[sizeof t->name + 16];
    snprintf(name, sizeof name, "%s-%d", t->name, index);
    return name;
}

static void add_end(struct partition *p, int64_t offset, off_t position) {
    p->batches = grown(p->batches, &p->batch_room, p->batch_count + 1, sizeof *p->batches);
    p->batches[p->batch_count] = (struct batch){offset, position, 0};
}

void topic_create(struct slice name, int partition_count) {
    struct topic *t = malloc(sizeof *t);
    struct partition *partitions = calloc(partition_count, sizeof *partitions);
    if (!t || !partitions || name.size >= sizeof t->name || memchr(name.at, '/', name.size))
        errx(1, "cannot create a topic");
    *t = (struct topic){.partition_count = partition_count, .partitions = partitions, .next = topics};
    memcpy(t->name, name.at, name.size);
    for (int i = 0; i < partition_count; i++) {
        partitions[i].file = open(file_name(t, i), O_RDWR | O_CREAT | O_EXCL | O_NOATIME, 0600);
        if (partitions[i].file < 0) err(1, "%s", file_name(t, i));
        add_end(&partitions[i], 0, 0);
    }
    topics = t;
}

static struct topic **link_to(struct slice name) {
    struct topic **link = &topics;
    while (*link && (strlen((*link)->name) != name.size || memcmp((*link)->name, name.at, name.size)))
        link = &(*link)->next;
    return link;
}

struct topic *topic_find(struct slice name) { return *link_to(name); }

void topic_delete(struct slice name) {
    struct topic **link = link_to(name), *t = *link;
    if (!t) return;
    *link = t->next;
    for (int i = 0; i < t->partition_count; i++) {
        close(t->partitions[i].file);
        unlink(file_name(t, i));
        free(t->partitions[i].batches);
    }
    free(t->partitions);
    free(t);
}

struct partition *partition_of(struct topic *t, int64_t index) {
    if (!t || index < 0 || index >= t->partition_count) errx(1, "no such partition");
    return &t->partitions[index];
}

// As in Carril, a small write that lengthens a grown file goes on with zeros, to get large pages.
static void write_padded(struct partition *p, struct slice batch, off_t position) {
    enum { MIN_STEP = 64 << 10, MAX_STEP = 256 << 10, WRITES_PER_STEP = 8, LEAST = 2 << 10 };
    static char zeros[MAX_STEP];
    struct iovec parts[] = {{batch.at, batch.size}, {zeros, 0}};
    off_t end = position + batch.size;
    if (position >= MIB && end > p->padded && batch.size >= LEAST && batch.size < MAX_STEP / 2) {
        off_t step = MIN_STEP;
        while (step < MAX_STEP && step < WRITES_PER_STEP * (off_t)batch.size) step *= 2;
        p->padded = (end + step - 1) / step * step;
        parts[1].iov_len = p->padded - end;
    }
    if (pwritev(p->file, parts, 2, position) != (ssize_t)(batch.size + parts[1].iov_len)) err(1, "pwritev");
}

struct batch log_append(struct partition *p, struct slice batch, ticket ticket) {
    if (batch.size < HEADER_SIZE) errx(1, "a batch has no header");
    p->batches[p->batch_count].ticket = ticket;
    struct batch placed = p->batches[p->batch_count++];
    store(batch.at + BASE_OFFSET, 8, placed.offset);
    // As in Carril, a file that has grown gets its blocks in advance.
    if (placed.position >= MIB && placed.position + (off_t)batch.size > p->reserved) {
        fallocate(p->file, FALLOC_FL_KEEP_SIZE, placed.position, 8 * MIB);
        p->reserved = placed.position + 8 * MIB;
    }
    write_padded(p, batch, placed.position);
    add_end(p, placed.offset + load(batch.at + LAST_OFFSET_DELTA, 4) + 1, placed.position + batch.size);
    p->unsynced = true;
    return placed;
}

// The last of the first `end` + 1 batches that begins at or before the offset.
static size_t batch_with(const struct batch *batches, size_t end, int64_t offset) {
    if (batches[end].offset <= offset) return end;
    size_t low = 0;
    while (end - low > 1) {
        size_t middle = (low + end) / 2;
        if (batches[middle].offset <= offset) low = middle;
        else end = middle;
    }
    return low;
}

struct range log_read(const struct partition *p, int64_t offset, size_t most_bytes) {
    const struct batch *batches = p->batches;
    size_t end = p->batch_count;
    while (end > 0 && batches[end - 1].ticket > committed) end--;
    size_t first = batch_with(batches, end, offset), last = first + (first < end);
    off_t from = batches[first].position;
    while (last < end && (size_t)(batches[last + 1].position - from) <= most_bytes) last++;
    return (struct range){from, batches[last].position - from, batches[end].offset};
}

// Takes a list of descriptors that ends with -1, and closes them.
static void *sync_all(void *files) {
    for (int *file = files; *file >= 0; file++)
        if (fdatasync(*file) || close(*file)) err(1, "fdatasync");
    free(files);
    return NULL;
}

void logs_sync_in_background(void) {
    int *files = NULL;
    size_t count = 0, room = 0;
    for (struct topic *t = topics; t; t = t->next) {
        for (struct partition *p = t->partitions; p < t->partitions + t->partition_count; p++) {
            if (!p->unsynced) continue;
            files = grown(files, &room, count + 2, sizeof *files);
            if ((files[count++] = dup(p->file)) < 0) err(1, "dup");
            p->unsynced = false;
        }
    }
    if (!files) return;
    files[count] = -1;
    pthread_t thread;
    if (pthread_create(&thread, NULL, sync_all, files) || pthread_detach(thread)) errx(1, "no thread for syncing");
}
