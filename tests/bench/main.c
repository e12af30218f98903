/* stator-load: runs one workload against one system, and prints the result as JSON. */
#include <inttypes.h>
#include <stdio.h>

#include "load.h"
#include "stator/base/memory.h"

#define EXIT_USAGE 2

static const char help[] =
    "Usage: stator-load stator|etcd HOST:PORT fill|put|get|mixed KEYS MILLISECONDS\n\n"
    "Keeps 64 requests for 1 KB items in flight. `fill` puts each key once, ignoring the time;\n"
    "the others pick keys uniformly, and a get fails unless the keys have been filled.\n"
    "Stator needs a table `bench` with the string key `pk`. Requests to it are signed with\n"
    "STATOR_ACCESS_KEY_ID and STATOR_SECRET_ACCESS_KEY.\n";

static const struct driver *const drivers[] = {&dynamodb_driver, &etcd_driver};

static const char *const workloads[] = {[WORKLOAD_FILL] = "fill",
                                        [WORKLOAD_PUT] = "put",
                                        [WORKLOAD_GET] = "get",
                                        [WORKLOAD_MIXED] = "mixed"};

static bool parse_number(const char *text, uint64_t *out)
{
    char *end;
    *out = strtoull(text, &end, 10);
    return end != text && *end == '\0' && *out <= UINT32_MAX;
}

static bool parse_options(char **argv, struct load_options *options)
{
    size_t workload = 0;
    while (workload < COUNT_OF(workloads) && strcmp(argv[3], workloads[workload]) != 0)
        workload++;
    *options = (struct load_options){.address = argv[2], .workload = (enum workload)workload};
    for (size_t i = 0; i < COUNT_OF(drivers); i++)
        if (strcmp(argv[1], drivers[i]->name) == 0)
            options->driver = drivers[i];
    return options->driver != NULL && workload < COUNT_OF(workloads) &&
           parse_number(argv[4], &options->keys) && options->keys > 0 &&
           parse_number(argv[5], &options->duration_ms);
}

int main(int argc, char **argv)
{
    static struct load_result result;
    struct load_options options;
    if (argc != 6 || !parse_options(argv, &options)) {
        fputs(help, stderr);
        return EXIT_USAGE;
    }
    load_run(&options, &result);
    printf("{\"succeeded\":%" PRIu64 ",\"errors\":%" PRIu64 ",\"elapsed_us\":%" PRIu64
           ",\"p50_us\":%" PRIu64 ",\"p99_us\":%" PRIu64 ",\"max_us\":%" PRIu64 "}\n",
           result.succeeded, result.errors, result.elapsed_us,
           latency_percentile_us(&result.latency, 50), latency_percentile_us(&result.latency, 99),
           result.latency.max_us);
    return EXIT_SUCCESS;
}
