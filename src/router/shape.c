#include "shape.h"

#include <ctype.h>
#include <inttypes.h>

#include "stator/catalog/keys.h"

#define VIOLATIONS_MAX 10
#define TABLE_NAME_BYTES_MIN 3
#define TABLE_NAME_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-"

struct check {
    struct arena *arena;
    struct failure failure;
    struct buffer violations;
    size_t count;
};

/* The way from the request's root to a field, for messages. */
struct path {
    const struct path *parent;
    const char *name;
    size_t element; /* Counted from 1, or 0 outside an array. */
};

static void append_path(struct buffer *out, const struct path *path)
{
    if (path->parent != NULL) {
        append_path(out, path->parent);
        buffer_append_byte(out, '.');
    }
    buffer_printf(out, "%c%s", tolower(path->name[0]), path->name + 1);
    if (path->element != 0)
        buffer_printf(out, ".%zu.member", path->element);
}

PRINTF_LIKE(4)
static void violate(struct check *check, const struct path *path, const struct json *value,
                    const char *constraint, ...)
{
    if (check->count == VIOLATIONS_MAX)
        return;
    struct buffer *out = &check->violations;
    buffer_append_string(out, check->count++ ? "; Value " : "Value ");
    if (value == NULL)
        buffer_append_string(out, "null ");
    else if (value->type == JSON_STRING)
        buffer_printf(out, "'%.*s' ", BYTES_ARG(value->string));
    else if (value->type == JSON_NUMBER)
        buffer_printf(out, "'%.0f' ", value->number);
    buffer_append_string(out, "at '");
    append_path(out, path);
    buffer_append_string(out, "' failed to satisfy constraint: Member must ");
    va_list arguments;
    va_start(arguments, constraint);
    buffer_vprintf(out, constraint, arguments);
    va_end(arguments);
}

static bool is_choice(const char *choices, struct bytes text)
{
    for (struct bytes rest = bytes_of_string(choices); rest.len > 0;)
        if (bytes_equal(bytes_trim(bytes_take_until(&rest, ',')), text))
            return true;
    return false;
}

static void check_constraints(struct check *check, const struct field *field,
                              const struct path *path, const struct json *value)
{
    int64_t min = field->is_table_name ? TABLE_NAME_BYTES_MIN : field->min;
    int64_t max = field->is_table_name ? TABLE_NAME_BYTES_MAX : field->max;
    const char *measure = value->type == JSON_NUMBER ? "value" : "length";
    double size = value->type == JSON_NUMBER
                      ? value->number
                      : (double)(value->type == JSON_STRING ? value->string.len : value->count);
    if (field->is_table_name && (size == 0 || strspn((const char *)value->string.data,
                                                     TABLE_NAME_LETTERS) != value->string.len))
        violate(check, path, value, "satisfy regular expression pattern: [a-zA-Z0-9_.-]+");
    if (min != 0 && size < (double)min)
        violate(check, path, value, "have %s greater than or equal to %" PRId64, measure, min);
    if (max != 0 && size > (double)max)
        violate(check, path, value, "have %s less than or equal to %" PRId64, measure, max);
    if (field->choices != NULL && !is_choice(field->choices, value->string))
        violate(check, path, value, "satisfy enum value set: [%s]", field->choices);
}

static bool has_type(struct check *check, const struct json *value, enum json_type type,
                     const char *name)
{
    static const char *const names[] = {"null",     "a boolean", "a number",
                                        "a string", "a list",    "a structure or map"};
    if (value->type != type)
        check->failure = FAILURE(API_SERIALIZATION,
                                 arena_printf(check->arena, "Found %s where %s was expected, at %s",
                                              names[value->type], names[type], name));
    return value->type == type;
}

static void check_object(struct check *check, const struct field *fields, const struct path *parent,
                         const struct json *object)
{
    for (const struct field *field = fields; field->name != NULL && !check->failure.error;
         field++) {
        const struct json *value = json_member(object, field->name);
        struct path path = {parent, field->name, 0};
        if (value == NULL && field->required)
            violate(check, &path, NULL, "not be null");
        if (value != NULL && field->unsupported)
            check->failure =
                FAILURE(API_VALIDATION,
                        arena_printf(check->arena, "Stator does not support the parameter %s yet",
                                     field->name));
        if (value == NULL || field->unsupported ||
            !has_type(check, value, field->type, field->name))
            continue;
        check_constraints(check, field, &path, value);
        if (field->members != NULL && field->type == JSON_OBJECT)
            check_object(check, field->members, &path, value);
        for (size_t i = 0; field->members != NULL && field->type == JSON_ARRAY &&
                           i < value->count && !check->failure.error;
             i++) {
            path.element = i + 1;
            if (has_type(check, &value->children[i], JSON_OBJECT, field->name))
                check_object(check, field->members, &path, &value->children[i]);
        }
    }
}

struct failure shape_check(struct arena *arena, const struct field *fields,
                           const struct json *input)
{
    struct check check = {.arena = arena};
    if (has_type(&check, input, JSON_OBJECT, "the top level"))
        check_object(&check, fields, NULL, input);
    if (!check.failure.error && check.count > 0)
        check.failure =
            FAILURE(API_VALIDATION,
                    arena_printf(arena, "%zu validation error%s detected: %s", check.count,
                                 check.count > 1 ? "s" : "", buffer_string(&check.violations)));
    buffer_free(&check.violations);
    return check.failure;
}
