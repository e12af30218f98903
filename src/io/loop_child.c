/* Child processes, for `stator dev`. */
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "loop_internal.h"
#include "stator/base/error.h"
#include "stator/base/memory.h"

struct child {
    uv_process_t process;
    void (*exited)(void *context, int code);
    void *context;
};

static void on_closed(uv_handle_t *handle)
{
    free(CONTAINER_OF(handle, struct child, process));
}

static void on_child_exit(uv_process_t *process, int64_t status, int signal)
{
    struct child *child = CONTAINER_OF(process, struct child, process);
    child->exited(child->context, signal ? 128 + signal : (int)status);
    uv_close((uv_handle_t *)process, on_closed);
}

int loop_spawn(struct io *io, char **argv, const char *log_path,
               void (*exited)(void *context, int code), void *context, int *pid)
{
    int log = open(log_path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    if (log < 0)
        return error_from_errno(errno);
    char parent[16];
    snprintf(parent, sizeof parent, "%d", getpid());
    setenv(PARENT_VARIABLE, parent, true);
    uv_stdio_container_t stdio[] = {
        {.flags = UV_IGNORE},
        {.flags = UV_INHERIT_FD, .data.fd = log},
        {.flags = UV_INHERIT_FD, .data.fd = log},
    };
    uv_process_options_t options = {.exit_cb = on_child_exit,
                                    .file = argv[0],
                                    .args = argv,
                                    .flags = UV_PROCESS_DETACHED,
                                    .stdio_count = COUNT_OF(stdio),
                                    .stdio = stdio};
    struct child *child = NEW(struct child);
    *child = (struct child){.exited = exited, .context = context};
    int rc = uv_spawn(&loop_of(io)->uv, &child->process, &options);
    close(log);
    if (rc < 0) {
        uv_close((uv_handle_t *)&child->process, on_closed);
        return error_from_errno(-rc);
    }
    *pid = child->process.pid;
    return 0;
}
