/* Workers as threads of their own. libuv's shared pool would queue a sync behind a checkpoint. */
#include <pthread.h>
#include <sched.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "loop_internal.h"
#include "stator/base/invariant.h"
#include "stator/base/memory.h"

/* About a tenth of the weight of the other threads. */
#define BACKGROUND_NICENESS 10

struct io_worker {
    uv_thread_t thread;
    bool background;
    struct finished_jobs *finished;
    uv_mutex_t mutex; /* Guards what follows. */
    uv_cond_t submitted_signal;
    struct job_queue submitted;
    bool quitting;
};

static struct io_job *take_job(struct job_queue *queue)
{
    struct io_job *job = TAILQ_FIRST(queue);
    if (job != NULL)
        TAILQ_REMOVE(queue, job, link);
    return job;
}

/* NULL once the worker is to quit. */
static struct io_job *wait_for_job(struct io_worker *worker)
{
    uv_mutex_lock(&worker->mutex);
    while (!worker->quitting && TAILQ_EMPTY(&worker->submitted))
        uv_cond_wait(&worker->submitted_signal, &worker->mutex);
    struct io_job *job = worker->quitting ? NULL : take_job(&worker->submitted);
    uv_mutex_unlock(&worker->mutex);
    return job;
}

/* On Linux both apply to this thread alone. Where a sandbox refuses them, only latency suffers. */
static void give_way(void)
{
    (void)pthread_setschedparam(pthread_self(), SCHED_BATCH, &(struct sched_param){0});
    (void)!nice(BACKGROUND_NICENESS);
}

static void hand_back(struct finished_jobs *finished, struct io_job *job)
{
    uv_mutex_lock(&finished->mutex);
    TAILQ_INSERT_TAIL(&finished->queue, job, link);
    uv_mutex_unlock(&finished->mutex);
    eventfd_write(finished->event_fd, 1);
}

static void run_thread(void *context)
{
    struct io_worker *worker = context;
    if (worker->background)
        give_way();
    for (struct io_job *job; (job = wait_for_job(worker)) != NULL;) {
        job->work(job);
        hand_back(worker->finished, job);
    }
}

static void on_finished(uv_poll_t *handle, int status, int events)
{
    struct finished_jobs *finished = CONTAINER_OF(handle, struct finished_jobs, poll);
    eventfd_read(finished->event_fd, &(eventfd_t){0});
    for (;;) {
        uv_mutex_lock(&finished->mutex);
        struct io_job *job = take_job(&finished->queue);
        uv_mutex_unlock(&finished->mutex);
        if (job == NULL)
            return;
        job->done(job);
    }
}

void finished_jobs_init(struct finished_jobs *finished, uv_loop_t *uv)
{
    TAILQ_INIT(&finished->queue);
    finished->event_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    bool started = finished->event_fd >= 0 && uv_mutex_init(&finished->mutex) == 0 &&
                   uv_poll_init(uv, &finished->poll, finished->event_fd) == 0 &&
                   uv_poll_start(&finished->poll, UV_READABLE, on_finished) == 0;
    INVARIANT(started);
}

void finished_jobs_free(struct finished_jobs *finished)
{
    close(finished->event_fd);
    uv_mutex_destroy(&finished->mutex);
}

struct io_worker *loop_worker_new(struct io *io, bool background)
{
    struct io_worker *worker = NEW(struct io_worker);
    worker->background = background;
    TAILQ_INIT(&worker->submitted);
    worker->finished = &loop_of(io)->finished;
    bool started = uv_mutex_init(&worker->mutex) == 0 &&
                   uv_cond_init(&worker->submitted_signal) == 0 &&
                   uv_thread_create(&worker->thread, run_thread, worker) == 0;
    INVARIANT(started);
    return worker;
}

void loop_worker_submit(struct io_worker *worker, struct io_job *job)
{
    job->worker = worker;
    uv_mutex_lock(&worker->mutex);
    TAILQ_INSERT_TAIL(&worker->submitted, job, link);
    uv_mutex_unlock(&worker->mutex);
    uv_cond_signal(&worker->submitted_signal);
}

static void drop_jobs_of(struct finished_jobs *finished, const struct io_worker *worker)
{
    uv_mutex_lock(&finished->mutex);
    for (struct io_job *job = TAILQ_FIRST(&finished->queue), *next; job != NULL; job = next) {
        next = TAILQ_NEXT(job, link);
        if (job->worker == worker)
            TAILQ_REMOVE(&finished->queue, job, link);
    }
    uv_mutex_unlock(&finished->mutex);
}

void loop_worker_free(struct io_worker *worker)
{
    uv_mutex_lock(&worker->mutex);
    worker->quitting = true;
    uv_mutex_unlock(&worker->mutex);
    uv_cond_signal(&worker->submitted_signal);
    uv_thread_join(&worker->thread);
    drop_jobs_of(worker->finished, worker);
    uv_cond_destroy(&worker->submitted_signal);
    uv_mutex_destroy(&worker->mutex);
    free(worker);
}
