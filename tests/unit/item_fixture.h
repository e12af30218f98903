/* A fixture for tests that make items from JSON, which they write with ' for ". */
#pragma once

#include "stator/item/item_json.h"
#include "unit.h"

/* All that the functions below return lives in `arena`, until the teardown. */
struct fixture {
    struct json_parser *parser;
    struct arena arena;
    struct buffer out;           /* For the test's own use. */
    struct item_problem problem; /* Why `try_encode` last refused an item. */
};

int fixture_setup(void **state);
int fixture_teardown(void **state);

const struct json *parse(struct fixture *fixture, const char *text);
bool try_encode(struct fixture *fixture, const char *text, struct bytes *item);
struct bytes encode(struct fixture *fixture, const char *text);
