#include "item_fixture.h"

#include "stator/base/memory.h"

int fixture_setup(void **state)
{
    struct fixture *fixture = *state = NEW(struct fixture);
    fixture->parser = json_parser_new();
    return 0;
}

int fixture_teardown(void **state)
{
    struct fixture *fixture = *state;
    json_parser_free(fixture->parser);
    arena_free(&fixture->arena);
    buffer_free(&fixture->out);
    free(fixture);
    return 0;
}

const struct json *parse(struct fixture *fixture, const char *text)
{
    const char *why = NULL;
    struct bytes requoted = bytes_of_string(requote(&fixture->arena, text));
    const struct json *json = json_parse(fixture->parser, &fixture->arena, requoted, &why);
    assert_non_null(json);
    return json;
}

bool try_encode(struct fixture *fixture, const char *text, struct bytes *item)
{
    struct buffer out = {0};
    bool accepted = item_from_json(&fixture->arena, parse(fixture, text), &out, &fixture->problem);
    *item = arena_copy(&fixture->arena, buffer_bytes(&out));
    buffer_free(&out);
    return accepted;
}

struct bytes encode(struct fixture *fixture, const char *text)
{
    struct bytes item;
    assert_true(try_encode(fixture, text, &item));
    return item;
}
