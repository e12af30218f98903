#include <inttypes.h>

#include "region_workload.h"
#include "workload.h"

/* Enough for a write in doubt to land, and for a time to live to pass on a slow clock. */
#define SETTLE_MS_MAX 30000
#define RETRY_MS 500

struct scan {
    struct world *world;
    struct client *client;
    const char *source;
    struct buffer cursor;
    uint64_t writes[GLOBAL_KEYS];
    struct region_items items;
    const char *problem;
    bool missing;
};

static void ask_for_page(struct scan *scan)
{
    client_call(scan->client, 1, "Scan", GLOBAL_TABLE ",'Limit':%d,%s%s}",
                (int)world_between(scan->world, GLOBAL_KEYS / 4, GLOBAL_KEYS), scan->source,
                buffer_string(&scan->cursor));
}

static void on_page(void *context, const struct call_outcome *outcome)
{
    struct scan *scan = context;
    if (outcome->result != CALL_SUCCEEDED) {
        scan->problem = "cannot be scanned";
        scan->missing = strcmp(outcome->error, "ResourceNotFoundException") == 0;
        return;
    }
    const struct json *items = json_member(outcome->body, "Items");
    JSON_FOREACH (item, items) {
        if (json_member(item, "p") == NULL)
            world_fail(scan->world, "regions: a Scan shows a tombstone");
        region_items_note(&scan->items, scan->world, item);
        if (json_member(item, "until") != NULL)
            scan->problem = "keeps an expired item";
        if (json_member(item, "w") != NULL)
            scan->writes[workload_number(json_member(item, "s"))] =
                workload_number(json_member(item, "w"));
    }
    workload_keep_cursor(&scan->cursor, outcome->body);
    if (scan->cursor.len > 0)
        ask_for_page(scan);
}

static void scan_all(struct scan *scan, struct process *process, size_t region, bool of_index)
{
    *scan = (struct scan){.world = process->world,
                          .client = client_new(process, on_page, scan),
                          .source = of_index ? "'IndexName':'by-g'" : "'ConsistentRead':true"};
    client_set_region(scan->client, region);
    ask_for_page(scan);
    client_wait(scan->client);
    client_free(scan->client);
    buffer_free(&scan->cursor);
}

/* Returns what is wrong, or NULL with the items in `first`. */
static const char *compare(struct region_workload *workload, struct scan *first,
                           struct arena *arena)
{
    struct region_items tables[SIM_REGIONS_MAX];
    for (size_t i = 0; i < 2 * workload->region_count; i++) {
        struct scan scan;
        const char *name =
            arena_printf(arena, "the %s in region %zu", i % 2 ? "index" : "table", i / 2);
        scan_all(&scan, workload->process, i / 2, i % 2);
        if (scan.problem != NULL)
            return arena_printf(arena, "%s %s", name, scan.problem);
        if (i % 2 == 0)
            tables[i / 2] = scan.items;
        *first = i == 0 ? scan : *first;
        for (size_t key = 0; key < GLOBAL_KEYS; key++)
            if (scan.writes[key] != first->writes[key])
                return arena_printf(
                    arena, "%s has item %zu as %" PRIu64 ", and the first table as %" PRIu64, name,
                    key, scan.writes[key], first->writes[key]);
    }
    for (size_t i = 0; workload->checks_streams && i < workload->region_count; i++) {
        const char *problem = region_stream_compare(&workload->streams[i], &tables[i]);
        if (problem != NULL)
            return arena_printf(arena, "the stream in region %zu %s", i, problem);
    }
    return NULL;
}

/* They must agree twice, as a write in doubt may land during the scans. */
void region_audit(struct region_workload *workload)
{
    struct world *world = workload->process->world;
    struct arena arena = {0};
    struct scan items = {0};
    uint64_t deadline_us = world->now_us + SETTLE_MS_MAX * US_PER_MS;
    for (int agreements = 0; agreements < 2;) {
        world_run(world, RETRY_MS, NULL, NULL);
        const char *problem = compare(workload, &items, &arena);
        agreements = problem ? 0 : agreements + 1;
        if (problem != NULL && world->now_us > deadline_us)
            world_fail(world, "regions: %s", problem);
    }
    for (size_t key = 0; key < GLOBAL_KEYS; key++)
        region_history_check_last(&workload->history, key, items.writes[key]);
    arena_free(&arena);
}

bool region_has_table(struct process *process, size_t region)
{
    struct scan scan;
    scan_all(&scan, process, region, false);
    return !scan.missing;
}
