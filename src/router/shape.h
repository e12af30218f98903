/* Checks a request against a table of its fields, with DynamoDB's errors. Fields that the table
 * does not name are ignored, as DynamoDB ignores them. */
#pragma once

#include "errors.h"
#include "stator/item/json.h"

struct field {
    const char *name; /* NULL ends a table. */
    enum json_type type;
    bool required;
    bool unsupported; /* DynamoDB has it and Stator does not yet, so it is refused. */
    bool is_table_name;
    int64_t min, max;            /* Of a number, or of a length; 0 for no bound. */
    const char *choices;         /* As in "A, B". */
    const struct field *members; /* Of an object, or of each object in an array. */
};

struct failure shape_check(struct arena *arena, const struct field *fields,
                           const struct json *input);
