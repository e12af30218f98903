#include "feed_audit.h"

/* Enough for a write in doubt to land, and for the latest time to live to pass on a slow clock. */
#define SETTLE_MS_MAX 25000
#define RETRY_MS 1000

struct scan {
    struct fed_table *table;
    struct client *client;
    const struct fed_index *index; /* NULL for the table itself. */
    struct buffer cursor;
    struct fed_item items[FED_KEYS];
    bool flawed; /* It met an item twice, or the index has gone. */
};

static void ask_for_page(struct scan *scan)
{
    client_call(scan->client, 1, "Scan", FED_TABLE ",'Limit':%d,%s%s%s%s}",
                (int)world_between(scan->table->world, FED_KEYS / 4, FED_KEYS),
                scan->index ? "'IndexName':'" : "'ConsistentRead':true",
                scan->index ? scan->index->name : "", scan->index ? "'" : "",
                buffer_string(&scan->cursor));
}

static void on_page(void *context, const struct call_outcome *outcome)
{
    struct scan *scan = context;
    if (outcome->result != CALL_SUCCEEDED) {
        scan->flawed = true;
        return;
    }
    const struct json *items = json_member(outcome->body, "Items");
    JSON_FOREACH (json, items) {
        struct fed_item item = fed_item_parse(scan->table, json);
        scan->flawed |= scan->items[fed_item_key(&item)].values[FED_P].type != 0;
        scan->items[fed_item_key(&item)] = item;
    }
    workload_keep_cursor(&scan->cursor, outcome->body);
    if (scan->cursor.len > 0)
        ask_for_page(scan);
}

static bool scan_all(struct scan *scan, struct fed_table *table, const struct fed_index *index)
{
    *scan = (struct scan){
        .table = table, .client = client_new(table->process, on_page, scan), .index = index};
    ask_for_page(scan);
    client_wait(scan->client);
    client_free(scan->client);
    buffer_free(&scan->cursor);
    return !scan->flawed;
}

static bool index_matches(const struct scan *items, const struct fed_index *index)
{
    struct scan entries;
    bool matches = scan_all(&entries, items->table, index);
    for (size_t key = 0; key < FED_KEYS && matches; key++) {
        struct fed_item entry = fed_item_project(&items->items[key], index);
        matches = fed_item_equal(&entry, &entries.items[key]);
        if (!matches)
            world_note(items->table->world, "%s is wrong about item %zu", index->name, key);
    }
    return matches;
}

static const char *look_for_problem(struct fed_owner *owner)
{
    const struct fed_definition *definition = &owner->definition;
    struct scan items;
    fed_owner_settle(owner);
    if (!scan_all(&items, owner->table, NULL))
        return "progress: the fed table cannot be scanned";
    /* Writers set times that are a day away, or else within the skew. */
    for (size_t key = 0; key < FED_KEYS; key++)
        if (fed_item_is_due(&items.items[key], fed_now_s(owner->table) + FED_SKEW_S))
            return "expiry: an expired item stays";
    for (size_t i = 0; i < FED_INDEXES; i++)
        if (definition->has_index[i] && !index_matches(&items, &fed_indexes[i]))
            return "indexes: a global index differs from its table";
    for (size_t i = 0; i < owner->stream_count; i++)
        if (!stream_follower_catch_up(owner->streams[i]->follower,
                                      owner->streams[i] == definition->stream ? "ENABLED"
                                                                              : "DISABLED"))
            return "streams: a status is wrong, or the shards that end are not the closed ones";
    if (definition->stream != NULL && !stream_replay_matches(definition->stream, items.items))
        return "streams: replaying does not rebuild the table";
    return NULL;
}

void feed_audit(struct fed_owner *owner)
{
    struct world *world = owner->table->world;
    fed_owner_settle(owner);
    uint64_t deadline_us = world->now_us + SETTLE_MS_MAX * US_PER_MS;
    for (const char *problem; (problem = look_for_problem(owner)) != NULL;) {
        world_note(world, "not yet: %s", problem);
        if (world->now_us > deadline_us)
            world_fail(world, "%s", problem);
        world_run(world, RETRY_MS, NULL, NULL);
    }
}
