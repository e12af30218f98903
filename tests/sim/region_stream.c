#include "region_stream.h"

#include <xxhash.h>

#include "region_workload.h"

static size_t key_of(const struct world *world, const struct json *item)
{
    bool fixed = bytes_is(json_text(json_member(item, "p"), "S"), "fixed");
    uint64_t number = workload_number(json_member(item, "s"));
    if (number >= (fixed ? FIXED_ITEMS : GLOBAL_KEYS))
        world_fail(world, "regions: an item has a key that nobody wrote");
    return (fixed ? GLOBAL_KEYS : 0) + number;
}

/* Every attribute is an S or an N. Their order does not matter. */
static uint64_t digest_of(const struct json *item)
{
    if (item == NULL)
        return 0;
    uint64_t sum = 0;
    JSON_FOREACH (attribute, item) {
        struct bytes parts[] = {attribute->name, attribute->children->name,
                                attribute->children->string};
        uint64_t hash = 0;
        for (size_t i = 0; i < COUNT_OF(parts); i++)
            hash = XXH3_64bits_withSeed(parts[i].data, parts[i].len, hash);
        sum += hash;
    }
    return sum;
}

void region_items_note(struct region_items *items, const struct world *world,
                       const struct json *item)
{
    items->digests[key_of(world, item)] = digest_of(item);
}

static void take(void *context, const struct json *record)
{
    struct region_stream *stream = context;
    const struct world *world = stream->process->world;
    const struct json *change = json_member(record, "dynamodb");
    size_t key = key_of(world, json_member(change, "Keys"));
    uint64_t old = digest_of(json_member(change, "OldImage"));
    uint64_t new = digest_of(json_member(change, "NewImage"));
    if (old != stream->items.digests[key] || old == new)
        world_fail(world, "regions: a record of item %zu in the stream of region %zu %s", key,
                   stream->region, old == new ? "changes nothing" : "does not follow the last");
    stream->items.digests[key] = new;
    stream->records++;
}

static void on_described(void *context, const struct call_outcome *outcome)
{
    static const bool always = true;
    struct region_stream *stream = context;
    struct bytes arn = json_text(json_member(outcome->body, "Table"), "LatestStreamArn");
    if (arn.len > 0)
        stream->follower =
            stream_follower_start(stream->process, stream->region, arn,
                                  (struct stream_sink){take, stream, &always, &stream->calls});
}

static void find_stream(struct region_stream *stream)
{
    struct client *client = client_new(stream->process, on_described, stream);
    client_set_region(client, stream->region);
    client_call(client, 1, "DescribeTable", GLOBAL_TABLE "}");
    client_wait(client);
    client_free(client);
}

const char *region_stream_compare(struct region_stream *stream, const struct region_items *table)
{
    if (stream->follower == NULL)
        find_stream(stream);
    if (stream->follower == NULL)
        return "is missing";
    if (!stream_follower_catch_up(stream->follower, "ENABLED"))
        return "is not enabled, or the shards that end are not the closed ones";
    return memcmp(&stream->items, table, sizeof *table) == 0 ? NULL : "does not rebuild the table";
}

void region_stream_free(struct region_stream *stream)
{
    if (stream->follower != NULL)
        stream_follower_free(stream->follower);
}
