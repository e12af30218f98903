/* The part of io that both backends share: timers, and the end of a turn. */
#include "stator/io/backend.h"

/* As a due time, it sorts after every real one. */
#define NEXT_TURN UINT64_MAX

static int compare_timers(const struct io_timer *a, const struct io_timer *b)
{
    if (a->due_ms != b->due_ms)
        return a->due_ms < b->due_ms ? -1 : 1;
    return (a->order > b->order) - (a->order < b->order);
}

RB_GENERATE_INTERNAL(io_timers, io_timer, link, compare_timers, __attribute__((unused)) static)

void io_init(struct io *io, const struct io_backend *backend, struct io_disk *disk)
{
    *io = (struct io){.backend = backend, .disk = disk, .log_level = LOG_INFO};
    TAILQ_INIT(&io->unflushed);
    io->jitter.state = io_random_id(io);
}

uint64_t io_now_ms(struct io *io)
{
    return io->backend->now_ms(io);
}

uint64_t io_wall_ms(struct io *io)
{
    return io->backend->wall_ms(io);
}

uint64_t io_turn(const struct io *io)
{
    return io->turn;
}

void io_random(struct io *io, void *out, size_t len)
{
    io->backend->random(io, out, len);
}

uint64_t io_random_id(struct io *io)
{
    uint64_t id = 0;
    while (id == 0)
        io_random(io, &id, sizeof id);
    return id;
}

uint64_t io_jitter(struct io *io, uint64_t delay_ms)
{
    return prng_between(&io->jitter, (delay_ms + 1) / 2, delay_ms);
}

uint32_t io_process_id(struct io *io)
{
    return io->process_id;
}

const char *io_host_name(struct io *io)
{
    return io->host_name;
}

struct io_disk *io_disk(struct io *io)
{
    return io->disk;
}

void io_exit(struct io *io, int code)
{
    io->failed |= code != 0;
    io->backend->exit(io, code);
}

void io_timer_init(struct io_timer *timer, struct io *io, void (*fire)(void *), void *context)
{
    *timer = (struct io_timer){.io = io, .fire = fire, .context = context};
}

static void arm(struct io_timer *timer, uint64_t due_ms)
{
    io_timer_cancel(timer);
    timer->armed = true;
    timer->due_ms = due_ms;
    timer->order = ++timer->io->timer_count;
    RB_INSERT(io_timers, &timer->io->timers, timer);
}

void io_timer_start(struct io_timer *timer, uint64_t delay_ms)
{
    /* At least 1 ms, so that a timer which restarts itself cannot keep the turn from ending. */
    arm(timer, io_now_ms(timer->io) + MAX(delay_ms, 1));
}

void io_timer_soon(struct io_timer *timer)
{
    if (!timer->armed || timer->due_ms != 0)
        arm(timer, 0);
}

void io_timer_next_turn(struct io_timer *timer)
{
    arm(timer, NEXT_TURN);
}

void io_timer_cancel(struct io_timer *timer)
{
    if (timer->armed)
        RB_REMOVE(io_timers, &timer->io->timers, timer);
    timer->armed = false;
}

/* Returns when its first timer is due. */
static uint64_t begin_turn(struct io *io, uint64_t now_ms)
{
    io->turn++;
    struct io_timer *timer;
    while ((timer = RB_MAX(io_timers, &io->timers)) != NULL && timer->due_ms == NEXT_TURN)
        arm(timer, now_ms);
    timer = RB_MIN(io_timers, &io->timers);
    return timer ? timer->due_ms : UINT64_MAX;
}

uint64_t io_end_turn(struct io *io)
{
    uint64_t now_ms = io_now_ms(io);
    while (!io->failed) {
        struct io_timer *timer = RB_MIN(io_timers, &io->timers);
        struct io_stream *stream = TAILQ_FIRST(&io->unflushed);
        if (timer != NULL && timer->due_ms <= now_ms) {
            io_timer_cancel(timer);
            timer->fire(timer->context);
        } else if (stream != NULL) {
            TAILQ_REMOVE(&io->unflushed, stream, link);
            stream->unflushed = false;
            io_stream_flush(stream);
        } else {
            return begin_turn(io, now_ms);
        }
    }
    return UINT64_MAX;
}

struct io_worker *io_worker_new(struct io *io)
{
    return io->backend->worker_new(io, false);
}

struct io_worker *io_worker_new_background(struct io *io)
{
    return io->backend->worker_new(io, true);
}

void io_worker_submit(struct io *io, struct io_worker *worker, struct io_job *job)
{
    io->backend->worker_submit(worker, job);
}

void io_worker_free(struct io *io, struct io_worker *worker)
{
    if (worker != NULL)
        io->backend->worker_free(worker);
}
