// The command line and the one loop: floor NODE_ID PORT..., with a port for each node in order.
// Files go into the working directory.

#include "floor.h"

#include <errno.h>
#include <limits.h>
#include <malloc.h>
#include <netinet/in.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/timerfd.h>
#include <unistd.h>

enum { SYNC_MS = 5000, MOST_EVENTS = 64 };

int self, node_count, ports[MOST_NODES];
int64_t ticks;

static int listener, timer;

static void watch(int *descriptor) {
    struct epoll_event event = {.events = EPOLLIN, .data.ptr = descriptor};
    if (epoll_ctl(poller, EPOLL_CTL_ADD, *descriptor, &event)) err(1, "epoll_ctl");
}

static void start_listening(void) {
    struct sockaddr_in address = {
        .sin_family = AF_INET, .sin_port = htons(ports[self]), .sin_addr = {htonl(INADDR_LOOPBACK)}};
    listener = socket(AF_INET, SOCK_STREAM, 0);
    setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    if (bind(listener, (struct sockaddr *)&address, sizeof address) || listen(listener, SOMAXCONN))
        err(1, "listening on port %d", ports[self]);
    watch(&listener);
}

static void start_ticking(void) {
    struct timespec interval = {.tv_nsec = TICK_MS * 1000000L};
    timer = timerfd_create(CLOCK_MONOTONIC, 0);
    if (timerfd_settime(timer, 0, &(struct itimerspec){interval, interval}, NULL)) err(1, "timerfd");
    watch(&timer);
}

static void tick(void) {
    uint64_t expirations;
    if (read(timer, &expirations, sizeof expirations) < 0) err(1, "timerfd");
    if (++ticks % (SYNC_MS / TICK_MS) == 0) logs_sync_in_background();
}

// Nothing is sent until all that is ready has been read, so output leaves gathered.
static void turn(void) {
    struct epoll_event events[MOST_EVENTS];
    int count = epoll_wait(poller, events, MOST_EVENTS, -1);
    if (count < 0 && errno != EINTR) err(1, "epoll_wait");
    for (int i = 0; i < count; i++) {
        void *source = events[i].data.ptr;
        if (source == &listener) connection_open(accept(listener, NULL, NULL));
        else if (source == &timer) tick();
        else connection_ready(source, events[i].events);
    }
    peers_acknowledge();
    fetches_resume();
    connections_flush();
}

int main(int argc, char **argv) {
    node_count = argc - 2;
    self = argc > 1 ? atoi(argv[1]) - 1 : -1;
    if (self < 0 || self >= node_count || node_count > MOST_NODES) errx(2, "usage: floor NODE_ID PORT...");
    for (int node = 0; node < node_count; node++) ports[node] = atoi(argv[2 + node]);

    // Freed buffers stay with the process, so that the next connection pays for no page faults.
    mallopt(M_MMAP_MAX, 0);
    mallopt(M_TRIM_THRESHOLD, INT_MAX);
    signal(SIGPIPE, SIG_IGN);
    poller = epoll_create1(0);
    start_listening();
    start_ticking();
    peers_connect();
    for (;;) turn();
}
