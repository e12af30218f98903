#include "workload.h"

#define SEEDS_PER_STATEMENT_RUN 3

static void on_created(void *world, const struct call_outcome *outcome)
{
    if (outcome->result != CALL_SUCCEEDED)
        world_fail(world, "progress: CreateTable failed with '%s'", outcome->error);
}

void workload_create_table(struct process *process, const char *name, const char *definition)
{
    struct client *client = client_new(process, on_created, process->world);
    client_call(client, 10, "CreateTable", "{'TableName':'%s',%s}", name, definition);
    client_wait(client);
    client_free(client);
}

bool workload_prefers_statement(struct world *world)
{
    return world->seed % SEEDS_PER_STATEMENT_RUN == 0 && world_one_in(world, 2);
}

void workload_check_error(const struct world *world, const struct call_outcome *outcome)
{
    static const char *const inexcusable[] = {"ResourceNotFoundException", "ValidationException",
                                              "UnrecognizedClientException",
                                              "InvalidSignatureException", "AccessDeniedException"};
    for (size_t i = 0; i < COUNT_OF(inexcusable); i++)
        if (strcmp(outcome->error, inexcusable[i]) == 0)
            world_fail(world, "durability: a sound request got %s: %s", outcome->error,
                       (const char *)json_text(outcome->body, "message").data);
}

const struct json *workload_item_in(const struct json *body, const char *member)
{
    const struct json *items = json_member(body, "Items");
    if (items == NULL)
        return json_member(body, member);
    return items->count > 0 ? items->children : NULL;
}

uint64_t workload_number(const struct json *value)
{
    struct bytes text = json_text(value, json_member(value, "N") != NULL ? "N" : "S");
    return strtoull((const char *)text.data, NULL, 10);
}

void workload_keep_cursor(struct buffer *cursor, const struct json *page)
{
    const struct json *key = json_member(page, "LastEvaluatedKey");
    buffer_clear(cursor);
    if (key == NULL)
        return;
    buffer_append_string(cursor, ",'ExclusiveStartKey':{");
    JSON_FOREACH (attribute, key) {
        json_append_separator(cursor);
        buffer_printf(cursor, "'%.*s':{'%.*s':'%.*s'}", BYTES_ARG(attribute->name),
                      BYTES_ARG(attribute->children->name), BYTES_ARG(attribute->children->string));
    }
    buffer_append_byte(cursor, '}');
}
