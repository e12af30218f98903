#pragma once

#include <uv.h>

#include "stator/io/backend.h"
#include "stator/io/loop.h"

/* Tells a daemon the process id of the supervisor that it must not outlive. */
#define PARENT_VARIABLE "STATOR_SUPERVISOR_PID"

TAILQ_HEAD(job_queue, io_job);

/* How every worker hands jobs back. Not a uv_async_t: in libuv 1.44 the loop spins until its sender
 * has returned, and a background thread may be off the cores for long. */
struct finished_jobs {
    int event_fd;
    uv_poll_t poll;
    uv_mutex_t mutex; /* Guards the queue. */
    struct job_queue queue;
};

struct loop {
    struct io io;
    struct io_disk disk;
    uv_loop_t uv;
    uv_prepare_t before_poll;
    uv_timer_t alarm;
    uv_signal_t signals[2];
    struct finished_jobs finished;
    void (*stop)(void *context);
    void *stop_context;
    int exit_code;
    char host_name[UV_MAXHOSTNAMESIZE];
    uint8_t entropy[256];
    size_t entropy_left;
    char read_buffer[256 * KIB];
};

static inline struct loop *loop_of(struct io *io)
{
    return CONTAINER_OF(io, struct loop, io);
}

void finished_jobs_init(struct finished_jobs *finished, uv_loop_t *uv);
/* Once the loop has closed its handles. */
void finished_jobs_free(struct finished_jobs *finished);
struct io_worker *loop_worker_new(struct io *io, bool background);
void loop_worker_submit(struct io_worker *worker, struct io_job *job);
void loop_worker_free(struct io_worker *worker);

int loop_listen(struct io *io, const struct io_address *address, bool shared,
                struct io_listener **out);
void loop_listener_close(struct io_listener *listener);
struct io_stream *loop_connect(struct io *io, const char *address);
void loop_stream_flush(struct io_stream *base);
void loop_stream_pause(struct io_stream *base, bool paused);
void loop_stream_close(struct io_stream *base, bool abort);
/* Takes the descriptor, even if it returns NULL. */
struct io_stream *loop_stream_of_socket(struct io *io, int fd);
/* Without `done`, it blocks. */
int loop_resolve(struct io *io, uv_getaddrinfo_t *lookup, const struct io_address *address,
                 uv_getaddrinfo_cb done);
