/* The one door to the world: clock, randomness, timers, workers and the log. Streams are in
 * stream.h and files in disk.h. A daemon touches nothing else, so the simulator can run it.
 *
 * Everything here belongs to the loop's thread, except a job's `work`. No callback runs inline. */
#pragma once

#include <bsd/sys/queue.h>
#include <bsd/sys/tree.h>
#include <stdbool.h>
#include <stdint.h>

#include "stator/base/macros.h"

struct io;

/* Milliseconds that never go back, and keep counting while the machine sleeps. Always fresh. */
uint64_t io_now_ms(struct io *io);
/* Milliseconds since 1970. May jump, and differs between machines. */
uint64_t io_wall_ms(struct io *io);
/* Rises each time the loop looks for new events. */
uint64_t io_turn(const struct io *io);
/* Unpredictable bytes. */
void io_random(struct io *io, void *out, size_t len);
/* A random id, never 0. */
uint64_t io_random_id(struct io *io);
/* From half of `delay_ms` to all of it. */
uint64_t io_jitter(struct io *io, uint64_t delay_ms);
uint32_t io_process_id(struct io *io);
const char *io_host_name(struct io *io);
/* Ends the process once the current callback returns. With a failure code, nothing more is sent. */
void io_exit(struct io *io, int code);

enum log_level {
    LOG_DEBUG,
    LOG_INFO,
    LOG_WARNING,
    LOG_ERROR
};

/* Writes one line. Control characters are escaped, so users' text cannot forge another. */
PRINTF_LIKE(3) void io_log(struct io *io, enum log_level level, const char *format, ...);

/* A call to make later. Its owner embeds it, and cancels it before freeing it. */
struct io_timer {
    void (*fire)(void *context);
    void *context;
    struct io *io;
    bool armed;
    uint64_t due_ms;
    uint64_t order;
    RB_ENTRY(io_timer) link;
};

void io_timer_init(struct io_timer *timer, struct io *io, void (*fire)(void *), void *context);
/* Fires once after `delay_ms`, replacing any earlier start. */
void io_timer_start(struct io_timer *timer, uint64_t delay_ms);
/* Fires at the end of this turn, before streams are written: the place to gather a batch. */
void io_timer_soon(struct io_timer *timer);
/* Fires at the end of the next turn, which comes without sleeping: the way to yield. */
void io_timer_next_turn(struct io_timer *timer);
void io_timer_cancel(struct io_timer *timer);

/* A thread that runs blocking jobs one at a time, in order. */
struct io_worker;

struct io_job {
    void (*work)(struct io_job *job); /* On the worker's thread. */
    void (*done)(struct io_job *job); /* Then on the loop's. */
    struct io_worker *worker;
    TAILQ_ENTRY(io_job) link;
};

struct io_worker *io_worker_new(struct io *io);
/* One that gives way to other threads when the cores are busy. It is slowed, but never starved. */
struct io_worker *io_worker_new_background(struct io *io);
/* The caller keeps `job` alive until its `done` runs or the worker is freed. */
void io_worker_submit(struct io *io, struct io_worker *worker, struct io_job *job);
/* Waits for a running job and drops the rest; no `done` runs afterwards. */
void io_worker_free(struct io *io, struct io_worker *worker);
