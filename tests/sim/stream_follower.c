#include "stream_follower.h"

#define ROUND_PAUSE_MS_MAX 1000
#define RETRY_MS 100
#define PAGE_RECORDS_MAX 40

struct shard {
    struct shard *next;
    const char *id;
    const struct shard *parent;
    struct sequence_number first, last, last_read; /* `last` is empty while it is open. */
    struct buffer iterator;
    bool ended;
};

struct stream_follower {
    struct world *world;
    struct stream_sink sink;
    struct client *client;
    struct arena arena;
    const char *arn;
    const char *status;
    struct shard *shards, **shards_end; /* Parents come first. */
    void (*take)(struct stream_follower *follower, const struct json *reply);

    struct shard *current;     /* NULL while the stream is being described. */
    const struct shard *after; /* Where the description's last page ended. */
    bool found_news;           /* In this round. */
};

struct sequence_number sequence_number_in(const struct json *object, const char *member)
{
    struct sequence_number number = {0};
    struct bytes text = json_text(object, member);
    if (text.len > 0 && text.len <= SEQUENCE_DIGITS_MAX) {
        memset(number.digits, '0', SEQUENCE_DIGITS_MAX);
        memcpy(number.digits + SEQUENCE_DIGITS_MAX - text.len, text.data, text.len);
    }
    return number;
}

static struct shard *find_shard(const struct stream_follower *follower, struct bytes id)
{
    struct shard *shard = follower->shards;
    while (shard != NULL && !bytes_is(id, shard->id))
        shard = shard->next;
    return shard;
}

static struct shard *add_shard(struct stream_follower *follower, const struct json *json)
{
    struct shard *shard = *follower->shards_end = ARENA_NEW(&follower->arena, struct shard);
    follower->shards_end = &shard->next;
    follower->found_news = true;
    shard->id = arena_string(&follower->arena, json_text(json, "ShardId"));
    shard->parent = find_shard(follower, json_text(json, "ParentShardId"));
    shard->first =
        sequence_number_in(json_member(json, "SequenceNumberRange"), "StartingSequenceNumber");
    return shard;
}

static void take_shard(struct stream_follower *follower, const struct json *json)
{
    struct shard *shard = find_shard(follower, json_text(json, "ShardId"));
    if (shard == NULL)
        shard = add_shard(follower, json);
    struct sequence_number last =
        sequence_number_in(json_member(json, "SequenceNumberRange"), "EndingSequenceNumber");
    if (shard->last.digits[0] != '\0' && strcmp(last.digits, shard->last.digits) != 0)
        world_fail(follower->world, "streams: the end of %s has moved", shard->id);
    shard->last = last;
}

/* From `shard` on, the first that a consumer may read. */
static struct shard *first_readable(struct shard *shard)
{
    while (shard != NULL && (shard->ended || (shard->parent != NULL && !shard->parent->ended)))
        shard = shard->next;
    return shard;
}

/* A parent that is on an earlier page may have been passed over: it appeared since. */
static bool is_orphan(const struct stream_follower *follower, const struct json *json)
{
    struct bytes parent = json_text(json, "ParentShardId");
    if (parent.len == 0 || find_shard(follower, parent) != NULL)
        return false;
    if (follower->after == NULL)
        world_fail(follower->world, "streams: %.*s is not listed before its child",
                   BYTES_ARG(parent));
    return true;
}

static void take_description(struct stream_follower *follower, const struct json *reply)
{
    const struct json *description = json_member(reply, "StreamDescription");
    const struct json *shards = json_member(description, "Shards");
    follower->status = arena_string(&follower->arena, json_text(description, "StreamStatus"));
    JSON_FOREACH (json, shards) {
        if (is_orphan(follower, json))
            follower->found_news = true;
        else
            take_shard(follower, json);
    }
    follower->after = find_shard(follower, json_text(description, "LastEvaluatedShardId"));
    if (follower->after == NULL)
        follower->current = first_readable(follower->shards);
}

static void take_iterator(struct stream_follower *follower, const struct json *reply)
{
    buffer_assign(&follower->current->iterator, json_text(reply, "ShardIterator"));
}

static void take_records(struct stream_follower *follower, const struct json *reply)
{
    struct world *world = follower->world;
    struct shard *shard = follower->current;
    const struct json *records = json_member(reply, "Records");
    JSON_FOREACH (record, records) {
        struct sequence_number sequence =
            sequence_number_in(json_member(record, "dynamodb"), "SequenceNumber");
        follower->sink.take(follower->sink.context, record);
        if (strcmp(sequence.digits, shard->last_read.digits) <= 0 ||
            strcmp(sequence.digits, shard->first.digits) < 0)
            world_fail(world, "streams: sequence numbers do not rise in %s", shard->id);
        shard->last_read = sequence;
    }
    buffer_assign(&shard->iterator, json_text(reply, "NextShardIterator"));
    shard->ended = shard->iterator.len == 0;
    follower->found_news |= shard->ended || records->count > 0;
    /* As a consumer does that restarts from its checkpoint. */
    if (records->count > 0 && world_one_in(world, 6))
        buffer_clear(&shard->iterator);
    if (shard->ended || records->count == 0 || !*follower->sink.stopped)
        follower->current = first_readable(shard->next);
}

static void ask_for_iterator(struct stream_follower *follower, uint64_t delay_ms)
{
    const struct shard *shard = follower->current;
    const char *type = "TRIM_HORIZON";
    if (shard->last_read.digits[0] != '\0')
        type = arena_printf(&follower->arena, "AFTER_SEQUENCE_NUMBER','SequenceNumber':'%s",
                            shard->last_read.digits + strspn(shard->last_read.digits, "0"));
    follower->take = take_iterator;
    client_call(follower->client, delay_ms, STREAMS "GetShardIterator",
                "{'StreamArn':'%s','ShardId':'%s','ShardIteratorType':'%s'}", follower->arn,
                shard->id, type);
}

static void ask(struct stream_follower *follower, uint64_t delay_ms)
{
    struct world *world = follower->world;
    struct shard *shard = follower->current;
    if (shard != NULL && shard->iterator.len == 0) {
        ask_for_iterator(follower, delay_ms);
    } else if (shard != NULL) {
        follower->take = take_records;
        client_call(follower->client, delay_ms, STREAMS "GetRecords",
                    "{'ShardIterator':'%s','Limit':%d}", buffer_string(&shard->iterator),
                    (int)world_between(world, 1, PAGE_RECORDS_MAX));
    } else {
        follower->take = take_description;
        client_call(follower->client, delay_ms, STREAMS "DescribeStream",
                    "{'StreamArn':'%s','Limit':%d%s%s%s}", follower->arn,
                    (int)world_between(world, 2, 20),
                    follower->after ? ",'ExclusiveStartShardId':'" : "",
                    follower->after ? follower->after->id : "", follower->after ? "'" : "");
    }
}

static void on_done(void *context, const struct call_outcome *outcome)
{
    struct stream_follower *follower = context;
    bool stopped = *follower->sink.stopped;
    workload_check_error(follower->world, outcome);
    if (outcome->result != CALL_SUCCEEDED) {
        ask(follower, RETRY_MS);
        return;
    }
    ++*follower->sink.answered;
    follower->take(follower, outcome->body);
    if (follower->current != NULL || follower->after != NULL) {
        ask(follower, 1);
        return;
    }
    bool rests = stopped && !follower->found_news;
    follower->found_news = false;
    if (!rests)
        ask(follower, stopped ? 1 : world_between(follower->world, 1, ROUND_PAUSE_MS_MAX));
}

struct stream_follower *stream_follower_start(struct process *process, size_t region,
                                              struct bytes arn, struct stream_sink sink)
{
    struct stream_follower *follower = NEW(struct stream_follower);
    follower->world = process->world;
    follower->sink = sink;
    follower->client = client_new(process, on_done, follower);
    client_set_region(follower->client, region);
    follower->arn = arena_string(&follower->arena, arn);
    follower->shards_end = &follower->shards;
    ask(follower, 1);
    return follower;
}

bool stream_follower_reads(const struct stream_follower *follower, struct bytes arn)
{
    return bytes_is(arn, follower->arn);
}

bool stream_follower_catch_up(struct stream_follower *follower, const char *status)
{
    client_wait(follower->client);
    ask(follower, 1);
    client_wait(follower->client);
    bool settled = strcmp(follower->status, status) == 0;
    for (const struct shard *shard = follower->shards; shard != NULL; shard = shard->next) {
        bool closed = shard->last.digits[0] != '\0';
        settled &= closed == shard->ended && (closed || strcmp(status, "ENABLED") == 0);
        if (closed && strcmp(shard->last_read.digits, shard->last.digits) > 0)
            world_fail(follower->world, "streams: %s goes on past its end", shard->id);
    }
    return settled;
}

void stream_follower_free(struct stream_follower *follower)
{
    for (struct shard *shard = follower->shards; shard != NULL; shard = shard->next)
        buffer_free(&shard->iterator);
    client_free(follower->client);
    arena_free(&follower->arena);
    free(follower);
}
