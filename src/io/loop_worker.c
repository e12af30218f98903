/* Workers as threads of their own. libuv's shared pool would queue a sync behind a checkpoint. */
#include <pthread.h>
#include <sched.h>
#include <unistd.h>

#include "loop_internal.h"
#include "stator/base/invariant.h"
#include "stator/base/memory.h"

/* About a tenth of the weight of the other threads. */
#define BACKGROUND_NICENESS 10

TAILQ_HEAD(job_queue, io_job);

struct io_worker {
    uv_thread_t thread;
    bool background;
    uv_async_t finished_signal;
    uv_mutex_t mutex; /* Guards what follows. */
    uv_cond_t submitted_signal;
    struct job_queue submitted;
    struct job_queue finished;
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

static void run_thread(void *context)
{
    struct io_worker *worker = context;
    if (worker->background)
        give_way();
    for (struct io_job *job; (job = wait_for_job(worker)) != NULL;) {
        job->work(job);
        uv_mutex_lock(&worker->mutex);
        TAILQ_INSERT_TAIL(&worker->finished, job, link);
        uv_mutex_unlock(&worker->mutex);
        uv_async_send(&worker->finished_signal);
    }
}

static void on_finished(uv_async_t *handle)
{
    struct io_worker *worker = handle->data;
    while (!worker->quitting) {
        uv_mutex_lock(&worker->mutex);
        struct io_job *job = take_job(&worker->finished);
        uv_mutex_unlock(&worker->mutex);
        if (job == NULL)
            return;
        job->done(job);
    }
}

struct io_worker *loop_worker_new(struct io *io, bool background)
{
    struct io_worker *worker = NEW(struct io_worker);
    worker->background = background;
    TAILQ_INIT(&worker->submitted);
    TAILQ_INIT(&worker->finished);
    worker->finished_signal.data = worker;
    bool started = uv_mutex_init(&worker->mutex) == 0 &&
                   uv_cond_init(&worker->submitted_signal) == 0 &&
                   uv_async_init(&loop_of(io)->uv, &worker->finished_signal, on_finished) == 0 &&
                   uv_thread_create(&worker->thread, run_thread, worker) == 0;
    INVARIANT(started);
    return worker;
}

void loop_worker_submit(struct io_worker *worker, struct io_job *job)
{
    uv_mutex_lock(&worker->mutex);
    TAILQ_INSERT_TAIL(&worker->submitted, job, link);
    uv_mutex_unlock(&worker->mutex);
    uv_cond_signal(&worker->submitted_signal);
}

static void on_closed(uv_handle_t *handle)
{
    struct io_worker *worker = handle->data;
    uv_cond_destroy(&worker->submitted_signal);
    uv_mutex_destroy(&worker->mutex);
    free(worker);
}

void loop_worker_free(struct io_worker *worker)
{
    uv_mutex_lock(&worker->mutex);
    worker->quitting = true;
    uv_mutex_unlock(&worker->mutex);
    uv_cond_signal(&worker->submitted_signal);
    uv_thread_join(&worker->thread);
    uv_close((uv_handle_t *)&worker->finished_signal, on_closed);
}
