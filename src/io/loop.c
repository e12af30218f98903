/* The libuv backend: the loop itself, clocks, randomness, the log and signals. */
#include <sys/random.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#include "loop_internal.h"
#include "stator/base/invariant.h"
#include "stator/base/memory.h"
#include "stator/base/utc.h"
#include "stator/io/metrics.h"
#include "stator/io/tls.h"

static uint64_t clock_us(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * 1000000 + (uint64_t)now.tv_nsec / 1000;
}

/* Not libuv's time: that is cached for a turn and stops in suspend, and leases can bear neither. */
static uint64_t loop_now_ms(struct io *io)
{
    return clock_us(CLOCK_BOOTTIME) / 1000;
}

static uint64_t loop_now_us(struct io *io)
{
    return clock_us(CLOCK_BOOTTIME);
}

static uint64_t loop_wall_ms(struct io *io)
{
    return clock_us(CLOCK_REALTIME) / 1000;
}

static void loop_random(struct io *io, void *out, size_t len)
{
    struct loop *loop = loop_of(io);
    INVARIANT(len <= sizeof loop->entropy);
    if (len > loop->entropy_left) {
        int rc = getentropy(loop->entropy, sizeof loop->entropy);
        INVARIANT(rc == 0);
        loop->entropy_left = sizeof loop->entropy;
    }
    loop->entropy_left -= len;
    memcpy(out, loop->entropy + loop->entropy_left, len);
}

static void loop_log(struct io *io, const char *level, const char *line)
{
    fprintf(stderr, "time=%sZ level=%s %s\n", utc_stamp_of(loop_wall_ms(io)).text, level, line);
}

static void loop_exit(struct io *io, int code)
{
    struct loop *loop = loop_of(io);
    if (loop->exit_code == 0)
        loop->exit_code = code;
    uv_stop(&loop->uv);
}

static const struct io_backend backend = {
    .now_ms = loop_now_ms,
    .now_us = loop_now_us,
    .wall_ms = loop_wall_ms,
    .random = loop_random,
    .log = loop_log,
    .exit = loop_exit,
    .worker_new = loop_worker_new,
    .worker_submit = loop_worker_submit,
    .worker_free = loop_worker_free,
    .listen = loop_listen,
    .listener_close = loop_listener_close,
    .connect = loop_connect,
    .stream_flush = loop_stream_flush,
    .stream_pause = loop_stream_pause,
    .stream_close = loop_stream_close,
};

/* The alarm only ends the poll; timers fire before the next one. */
static void on_alarm(uv_timer_t *alarm)
{
}

static void before_poll(uv_prepare_t *handle)
{
    struct loop *loop = CONTAINER_OF(handle, struct loop, before_poll);
    uint64_t due_ms = io_end_turn(&loop->io);
    uint64_t now_ms = loop_now_ms(&loop->io);
    uv_update_time(&loop->uv);
    if (due_ms == UINT64_MAX)
        uv_timer_stop(&loop->alarm);
    else
        uv_timer_start(&loop->alarm, on_alarm, due_ms > now_ms ? due_ms - now_ms : 0, 0);
}

static void prepare_process(void)
{
    signal(SIGPIPE, SIG_IGN);
    /* libuv resolves names on half of this pool. Dead hosts resolve slowly, and must not hold up
     * the living. */
    setenv("UV_THREADPOOL_SIZE", "32", false);
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        files.rlim_cur = files.rlim_max;
        setrlimit(RLIMIT_NOFILE, &files);
    }
}

struct io *loop_new(void)
{
    prepare_process();
    struct loop *loop = NEW(struct loop);
    int rc = uv_loop_init(&loop->uv);
    INVARIANT(rc == 0);
    loop->disk = io_disk_posix();
    io_init(&loop->io, &backend, &loop->disk);
    gethostname(loop->host_name, sizeof loop->host_name - 1);
    loop->io.host_name = loop->host_name;
    loop->io.process_id = (uint32_t)getpid();
    finished_jobs_init(&loop->finished, &loop->uv);
    uv_timer_init(&loop->uv, &loop->alarm);
    uv_prepare_init(&loop->uv, &loop->before_poll);
    uv_prepare_start(&loop->before_poll, before_poll);
    return &loop->io;
}

int loop_run(struct io *io)
{
    struct loop *loop = loop_of(io);
    uv_run(&loop->uv, UV_RUN_DEFAULT);
    return loop->exit_code;
}

static void close_remaining(uv_handle_t *handle, void *unused)
{
    if (!uv_is_closing(handle))
        uv_close(handle, NULL);
}

void loop_free(struct io *io)
{
    struct loop *loop = loop_of(io);
    tls_free(io->peer_tls);
    uv_walk(&loop->uv, close_remaining, NULL);
    while (uv_loop_close(&loop->uv) == UV_EBUSY)
        uv_run(&loop->uv, UV_RUN_DEFAULT);
    finished_jobs_free(&loop->finished);
    metrics_free(io);
    free(loop);
}

static void on_signal(uv_signal_t *handle, int number)
{
    struct loop *loop = handle->data;
    loop->stop(loop->stop_context);
}

void loop_on_stop_signal(struct io *io, void (*stop)(void *context), void *context)
{
    static const int numbers[] = {SIGINT, SIGTERM};
    struct loop *loop = loop_of(io);
    loop->stop = stop;
    loop->stop_context = context;
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        uv_signal_init(&loop->uv, &loop->signals[i]);
        loop->signals[i].data = loop;
        uv_signal_start(&loop->signals[i], on_signal, numbers[i]);
    }
}
