/* What an implementation of io provides. There are two: libuv, and the simulator. */
#pragma once

#include "stator/base/prng.h"
#include "stator/io/disk.h"
#include "stator/io/stream.h"

struct object_store;

struct io_backend {
    uint64_t (*now_ms)(struct io *io);
    uint64_t (*now_us)(struct io *io);
    uint64_t (*wall_ms)(struct io *io);
    void (*random)(struct io *io, void *out, size_t len);
    /* `line` is logfmt fields, without the time and the level. */
    void (*log)(struct io *io, const char *level, const char *line);
    void (*exit)(struct io *io, int code);

    struct io_worker *(*worker_new)(struct io *io, bool background);
    void (*worker_submit)(struct io_worker *worker, struct io_job *job);
    void (*worker_free)(struct io_worker *worker);
    /* Optional: stands in for every folder and bucket of objects. */
    struct object_store *(*open_objects)(struct io *io, const char *location);

    int (*listen)(struct io *io, const struct io_address *address, bool shared,
                  struct io_listener **out);
    void (*listener_close)(struct io_listener *listener);
    struct io_stream *(*connect)(struct io *io, const char *address);
    /* Takes the stream's output, or leaves it there until the stream can be written. */
    void (*stream_flush)(struct io_stream *stream);
    void (*stream_pause)(struct io_stream *stream, bool paused);
    void (*stream_close)(struct io_stream *stream, bool abort);
};

/* A backend embeds each of these three in its own struct. */
struct io {
    const struct io_backend *backend;
    struct io_disk *disk;
    enum log_level log_level;
    struct metric_registry *metrics;
    uint32_t process_id;
    const char *host_name;
    bool failed;
    struct tls *peer_tls;
    uint64_t turning_away_until_ms;
    struct prng jitter;
    uint64_t turn;
    uint64_t timer_count;
    RB_HEAD(io_timers, io_timer) timers;
    TAILQ_HEAD(, io_stream) unflushed;
};

struct io_listener {
    struct io *io;
    uint16_t port;
    io_accept_fn accept;
    void *context;
};

struct io_stream {
    struct io *io;
    const struct io_stream_handler *handler;
    void *context;
    struct buffer output;
    size_t sending;          /* Bytes that the backend took from `output` and still holds. */
    struct tls_session *tls; /* If set, it is the handler, and `output` is encrypted. */
    char peer[sizeof "ffff:ffff:ffff:ffff:ffff:ffff:255.255.255.255"];
    bool scarce;
    bool unflushed;
    TAILQ_ENTRY(io_stream) link;
};

void io_init(struct io *io, const struct io_backend *backend, struct io_disk *disk);
void io_set_log_level(struct io *io, const char *name);
void io_stream_flush(struct io_stream *stream);
/* Ends a turn: fires due timers, then flushes streams. Returns when the next timer is due, or
 * UINT64_MAX. */
uint64_t io_end_turn(struct io *io);
