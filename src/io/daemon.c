#include "stator/io/daemon.h"

#include <malloc.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "loop_internal.h"
#include "process_metrics.h"
#include "stator/base/memory.h"
#include "stator/io/tls.h"

enum {
    EXIT_USAGE = 2
};

struct running {
    const struct daemon_type *type;
    void *daemon;
    bool stopping;
};

static void print_help(const struct daemon_type *type)
{
    printf("Usage: stator-%s --metadata ADDRESSES --az ZONE [--SETTING VALUE]...\n\n%s\n\n"
           "Each setting may also be given as STATOR_SETTING in the environment, or as a\n"
           "`setting = value` line in the config file. A flag wins, then the environment.\n\n",
           type->name, type->summary);
    settings_print_help(stdout, type->reader);
    printf("\nExamples:\n  stator-%s --config /etc/stator/stator.conf\n"
           "  stator-%s --metadata 127.0.0.1:7000,127.0.0.1:7010,127.0.0.1:7020 --az a%s\n",
           type->name, type->name, type->reader & FOR_REPLICAS ? " --dir data" : "");
}

/* A child of `stator dev` must not outlive it, even if it is killed. False if it is gone. */
static bool follow_parent(void)
{
    const char *parent = getenv(PARENT_VARIABLE);
    if (parent == NULL)
        return true;
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    return strtol(parent, NULL, 10) == getppid();
}

static void on_stop_signal(void *context)
{
    struct running *running = context;
    if (!running->stopping)
        running->type->stop(running->daemon);
    running->stopping = true;
}

/* Whoever may speak RPC may read and change everything, so only this machine may do so unasked. */
static bool guard_rpc(struct io *io, const struct settings *settings)
{
    struct io_address address;
    if (tls_secure_peers(io, settings) < 0)
        return false;
    if (io_peer_tls(io) != NULL || io_address_parse(settings->listen, &address) < 0 ||
        io_address_is_loopback(&address))
        return true;
    io_log(io, LOG_ERROR,
           "to listen beyond loopback, set tls_cert, tls_key and tls_ca; "
           "`stator init --certificates DIR` makes the files");
    return false;
}

/* Otherwise the megabyte buffers of each page go back to the kernel and are faulted in anew. Not
 * before LMDB is open, or its 2 MB list of dirty pages comes from the heap, zeroed and resident. */
static void keep_large_buffers(void)
{
    mallopt(M_MMAP_THRESHOLD, (int)(4 * MIB));
    mallopt(M_TRIM_THRESHOLD, (int)(16 * MIB));
}

static int run(const struct daemon_type *type, const struct settings *settings)
{
    struct io *io = loop_new();
    io_set_log_level(io, settings->log_level);
    struct process_metrics process;
    process_metrics_start(&process, io);
    struct running running = {.type = type};
    loop_on_stop_signal(io, on_stop_signal, &running);
    int code = EXIT_FAILURE;
    if (guard_rpc(io, settings) && type->start(io, settings, &running.daemon) == 0) {
        keep_large_buffers();
        code = loop_run(io);
        /* Freeing would wait for workers, which a failed disk may hold for ever. */
        if (code != 0)
            _exit(code);
        type->free(running.daemon);
    }
    metrics_collector_remove(&process.collector);
    loop_free(io);
    return code;
}

int daemon_main(const struct daemon_type *type, int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        if (strcmp(argv[i], "--help") == 0 || strcmp(argv[i], "-h") == 0) {
            print_help(type);
            return EXIT_SUCCESS;
        }
    }
    if (!follow_parent())
        return EXIT_FAILURE;
    struct settings settings;
    settings_init(&settings);
    struct buffer why = {0};
    int code = EXIT_USAGE;
    if (settings_load(&settings, argc - 1, argv + 1, &why) < 0)
        fprintf(stderr, "stator-%s: %s\n", type->name, buffer_string(&why));
    else
        code = run(type, &settings);
    buffer_free(&why);
    settings_free(&settings);
    return code;
}
