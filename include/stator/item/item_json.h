/* Items to and from DynamoDB's JSON. */
#pragma once

#include "stator/item/json.h"

struct item_problem {
    bool malformed;      /* JSON of the wrong shape, rather than a value that is not allowed. */
    const char *message; /* In DynamoDB's words. */
};

/* Appends the encoding of the item that `object` describes. On false, `out` holds rubbish. */
bool item_from_json(struct arena *arena, const struct json *object, struct buffer *out,
                    struct item_problem *problem);
void item_to_json(struct buffer *out, struct bytes item);
