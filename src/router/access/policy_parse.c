#include <ctype.h>
#include <inttypes.h>

#include "arn.h"
#include "statement.h"

#define QUOTED_BYTES_MAX 200

struct reader {
    struct arena *arena;
    enum policy_kind kind;
    uint64_t account;
    bool has_variables; /* An older version of the language takes them literally. */
    const char *problem;
};

/* Returns false. `form` has one %s, for the start of `subject`. */
static bool refuse(struct reader *reader, const char *form, struct bytes subject)
{
    struct bytes quoted = bytes_cut_utf8(subject, QUOTED_BYTES_MAX);
    reader->problem = arena_printf(reader->arena, form, arena_string(reader->arena, quoted));
    return false;
}

/* `names` ends with NULL. Returns that place if `name` is not among them. */
static size_t place_of(const char *const *names, struct bytes name)
{
    size_t place = 0;
    while (names[place] != NULL && !bytes_is(name, names[place]))
        place++;
    return place;
}

struct bytes policy_lower_case(struct arena *arena, struct bytes text)
{
    uint8_t *lower = arena_zalloc(arena, text.len + 1);
    for (size_t i = 0; i < text.len; i++)
        lower[i] = (uint8_t)tolower(text.data[i]);
    return bytes_of(lower, text.len);
}

bool policy_is_user_name(struct bytes name)
{
    for (size_t i = 0; i < name.len; i++)
        if (!isalnum(name.data[i]) && (name.data[i] == 0 || !strchr("+=,.@_-", name.data[i])))
            return false;
    return name.len > 0 && name.len <= POLICY_USER_BYTES_MAX;
}

static bool has_only(struct reader *reader, const struct json *object, const char *const *names)
{
    JSON_FOREACH (member, object) {
        if (names[place_of(names, member->name)] == NULL)
            return refuse(reader, "Stator does not support the element '%s' here", member->name);
        if (member->type == JSON_NULL)
            return refuse(reader, "%s may not be null", member->name);
    }
    return true;
}

/* Wherever the language takes a list, one element may stand alone. */
static struct json list_of(const struct json *value)
{
    return value->type == JSON_ARRAY
               ? *value
               : (struct json){JSON_ARRAY, 1, .children = (struct json *)value};
}

static bool check_variables(struct reader *reader, struct bytes text)
{
    for (struct bytes rest = text; rest.len > 0; rest = bytes_skip(rest, 1))
        if (bytes_has_prefix(rest, BYTES("${")) &&
            !(reader->has_variables && bytes_has_prefix(rest, BYTES(USER_VARIABLE))))
            return refuse(reader,
                          "The only variable is " USER_VARIABLE
                          ", and it needs Version 2012-10-17: '%s'",
                          text);
    return true;
}

static bool read_texts(struct reader *reader, const struct json *member, struct patterns *out)
{
    struct json list = list_of(member);
    out->texts = ARENA_ARRAY(reader->arena, struct bytes, list.count + 1);
    JSON_FOREACH (element, &list) {
        struct bytes *text = &out->texts[out->count++];
        if (element->type == JSON_BOOL)
            *text = element->boolean ? BYTES("true") : BYTES("false");
        else if (element->type == JSON_STRING)
            *text = element->string;
        else
            return refuse(reader, "%s must be a string or a list of strings", member->name);
        if (!check_variables(reader, *text))
            return false;
    }
    return list.count > 0 || refuse(reader, "%s may not be an empty list", member->name);
}

/* Reads `name`, or else its opposite. */
static bool read_either(struct reader *reader, const struct json *statement, const char *name,
                        struct patterns *out)
{
    const struct json *plain = json_member(statement, name);
    const struct json *opposite =
        json_member(statement, arena_printf(reader->arena, "Not%s", name));
    if ((plain == NULL) == (opposite == NULL))
        return refuse(reader, "A statement needs %s or its Not form, and only one of them",
                      bytes_of_string(name));
    out->negated = opposite != NULL;
    return read_texts(reader, plain ? plain : opposite, out);
}

static bool read_actions(struct reader *reader, const struct json *json,
                         struct policy_statement *statement)
{
    /* IAM takes these too, and they deny nothing there. */
    static const char *const enclosing[] = {"transactwriteitems", "transactgetitems",
                                            "executestatement",   "batchexecutestatement",
                                            "executetransaction", NULL};
    struct patterns *actions = &statement->actions;
    if (!read_either(reader, json, "Action", actions))
        return false;
    for (size_t i = 0; i < actions->count; i++) {
        struct bytes action = policy_lower_case(reader->arena, actions->texts[i]);
        if ((!bytes_take_prefix(&action, "dynamodb:") && !bytes_is(action, "*")) ||
            action.len == 0 ||
            strspn((const char *)action.data, "abcdefghijklmnopqrstuvwxyz*?") != action.len)
            return refuse(reader, "An action is * or dynamodb:NAME, not '%s'", actions->texts[i]);
        bool forbids = statement->denies != actions->negated;
        if (forbids && enclosing[place_of(enclosing, action)] != NULL)
            return refuse(reader,
                          "'%s' is not an action. Name those that it performs, such as PutItem or "
                          "PartiQLSelect, and use the condition dynamodb:EnclosingOperation",
                          actions->texts[i]);
        if (forbids && !policy_matches_an_action((const char *)action.data))
            return refuse(reader, "'%s' matches no action, so it would forbid nothing",
                          actions->texts[i]);
        actions->texts[i] = action;
    }
    return true;
}

static bool is_resource(struct bytes text)
{
    struct bytes rest = text;
    struct bytes fields[ARN_HEAD_FIELDS];
    for (size_t i = 0; i < ARN_HEAD_FIELDS; i++)
        fields[i] = bytes_take_until(&rest, ':');
    if (!bytes_is(fields[0], "arn") || !bytes_is(fields[2], "dynamodb"))
        return bytes_is(text, "*");
    for (size_t i = 0; i < ARN_HEAD_FIELDS; i++)
        if (memchr(fields[i].data, '$', fields[i].len) != NULL)
            return false;
    return rest.len > 0 || text.data[text.len - 1] == '*';
}

static bool is_of_another_account(const struct reader *reader, struct bytes resource)
{
    struct bytes field = {0};
    for (size_t i = 0; i < ARN_HEAD_FIELDS; i++)
        field = bytes_take_until(&resource, ':');
    uint64_t account;
    return arn_parse_account(field, &account) && account != reader->account;
}

static bool read_resources(struct reader *reader, const struct json *json,
                           struct policy_statement *statement)
{
    struct patterns *out = &statement->resources;
    if (!read_either(reader, json, "Resource", out))
        return false;
    bool may_match = false;
    for (size_t i = 0; i < out->count; i++) {
        if (!is_resource(out->texts[i]))
            return refuse(reader,
                          "A resource is * or arn:aws:dynamodb:REGION:ACCOUNT:table/NAME, not '%s'",
                          out->texts[i]);
        may_match |= !is_of_another_account(reader, out->texts[i]);
    }
    /* A policy that was brought from elsewhere would keep its Allow of "*", and lose its Deny. */
    if (!may_match && statement->denies != out->negated)
        return refuse(reader, "'%s' is of another account, so the statement would forbid nothing",
                      out->texts[0]);
    return true;
}

static bool read_principals(struct reader *reader, const struct json *json, struct principals *out)
{
    if (json != NULL && json->type == JSON_STRING && bytes_is(json->string, "*"))
        return out->anyone = true;
    if (json == NULL || json->type != JSON_OBJECT || json->count == 0)
        return refuse(reader, "A statement needs a %s: \"*\" or {\"AWS\": ...}",
                      BYTES("Principal"));
    struct patterns given = {0};
    if (!has_only(reader, json, (const char *[]){"AWS", NULL}) ||
        !read_texts(reader, json->children, &given))
        return false;
    const char *id = arena_printf(reader->arena, "%012" PRIu64, reader->account);
    const char *prefix = arena_printf(reader->arena, "arn:aws:iam::%s:", id);
    out->users.texts = ARENA_ARRAY(reader->arena, struct bytes, given.count);
    for (size_t i = 0; i < given.count; i++) {
        struct bytes rest = given.texts[i];
        bool is_arn = bytes_take_prefix(&rest, prefix);
        if (!is_arn && bytes_is(rest, "*"))
            out->anyone = true;
        else if (bytes_is(rest, is_arn ? "root" : id))
            out->account = true;
        else if (is_arn && bytes_take_prefix(&rest, "user/") && policy_is_user_name(rest))
            out->users.texts[out->users.count++] = rest;
        else
            return refuse(reader,
                          "A principal is *, the table's own account, or a user in it as "
                          "arn:aws:iam::ACCOUNT:user/NAME, not '%s'",
                          given.texts[i]);
    }
    return true;
}

static bool read_condition(struct reader *reader, struct bytes operator_name,
                           const struct json *member, struct condition *out)
{
    enum {
        EQUALS,
        NOT_EQUALS,
        LIKE,
        NOT_LIKE,
        BOOLEAN,
        IS_NULL
    };
    static const char *const operators[] = {
        "StringEquals", "StringNotEquals", "StringLike", "StringNotLike", "Bool", "Null", NULL};
    static const char *const keys[CONDITION_KEY_COUNT + 1] = {
        [CONDITION_LEADING_KEYS] = "dynamodb:leadingkeys",
        [CONDITION_ATTRIBUTES] = "dynamodb:attributes",
        [CONDITION_SELECT] = "dynamodb:select",
        [CONDITION_RETURN_VALUES] = "dynamodb:returnvalues",
        [CONDITION_RETURN_CAPACITY] = "dynamodb:returnconsumedcapacity",
        [CONDITION_ENCLOSING_OPERATION] = "dynamodb:enclosingoperation",
        [CONDITION_FULL_TABLE_SCAN] = "dynamodb:fulltablescan",
    };
    struct bytes name = operator_name;
    out->for_all = bytes_take_prefix(&name, "ForAllValues:");
    bool of_set = out->for_all || bytes_take_prefix(&name, "ForAnyValue:");
    struct bytes suffix = BYTES("IfExists");
    bool if_exists =
        name.len > suffix.len && bytes_equal(bytes_skip(name, name.len - suffix.len), suffix);
    size_t test = place_of(operators, bytes_of(name.data, name.len - (if_exists ? suffix.len : 0)));
    if (operators[test] == NULL || (test == IS_NULL && (of_set || if_exists)))
        return refuse(reader, "Stator does not support the condition operator '%s'", operator_name);
    out->key = (enum condition_key)place_of(keys, policy_lower_case(reader->arena, member->name));
    if (out->key == CONDITION_KEY_COUNT)
        return refuse(reader, "Stator does not support the condition key '%s'", member->name);
    if (out->key <= CONDITION_ATTRIBUTES && !of_set && test != IS_NULL)
        return refuse(reader,
                      "%s has many values: put ForAllValues: or ForAnyValue: before its operator",
                      member->name);
    if (!read_texts(reader, member, &out->patterns))
        return false;
    struct bytes first = out->patterns.texts[0];
    if (test >= BOOLEAN &&
        (out->patterns.count > 1 || !(bytes_is(first, "true") || bytes_is(first, "false"))))
        return refuse(reader, "%s takes true or false", operator_name);
    out->patterns.negated = test == NOT_EQUALS || test == NOT_LIKE;
    out->wildcards = test == LIKE || test == NOT_LIKE;
    out->tests_null = test == IS_NULL;
    out->if_absent = out->tests_null ? bytes_is(first, "true")
                                     : if_exists || (of_set ? out->for_all : out->patterns.negated);
    return true;
}

static bool read_conditions(struct reader *reader, const struct json *json,
                            struct policy_statement *out)
{
    if (json->type != JSON_OBJECT)
        return refuse(reader, "%s must be an object", json->name);
    size_t count = 0;
    JSON_FOREACH (block, json) {
        if (block->type != JSON_OBJECT || block->count == 0)
            return refuse(reader, "'%s' must be an object of condition keys", block->name);
        count += block->count;
    }
    out->conditions = ARENA_ARRAY(reader->arena, struct condition, count + 1);
    JSON_FOREACH (block, json)
        JSON_FOREACH (member, block)
            if (!read_condition(reader, block->name, member,
                                &out->conditions[out->condition_count++]))
                return false;
    return true;
}

static bool read_statement(struct reader *reader, const struct json *json,
                           struct policy_statement *out)
{
    bool of_key = reader->kind == POLICY_OF_KEY;
    const char *elements[] = {"Sid",      "Effect",      "Action",    "NotAction",
                              "Resource", "NotResource", "Condition", of_key ? NULL : "Principal",
                              NULL};
    if (json->type != JSON_OBJECT)
        return refuse(reader, "A %s must be an object", BYTES("statement"));
    if (!has_only(reader, json, elements))
        return false;
    struct bytes effect = json_text(json, "Effect");
    out->denies = bytes_is(effect, "Deny");
    if (!out->denies && !bytes_is(effect, "Allow"))
        return refuse(reader, "Effect must be Allow or Deny, not '%s'", effect);
    out->principals.anyone = of_key;
    const struct json *conditions = json_member(json, "Condition");
    return (of_key || read_principals(reader, json_member(json, "Principal"), &out->principals)) &&
           read_actions(reader, json, out) && read_resources(reader, json, out) &&
           (conditions == NULL || read_conditions(reader, conditions, out));
}

static size_t members_in_tree(const struct json *json)
{
    size_t count = json->type == JSON_OBJECT ? json->count : 0;
    if (json->type == JSON_OBJECT || json->type == JSON_ARRAY)
        JSON_FOREACH (child, json)
            count += members_in_tree(child);
    return count;
}

static size_t members_in_text(struct bytes text)
{
    size_t count = 0;
    bool quoted = false;
    for (size_t i = 0; i < text.len; i++) {
        count += !quoted && text.data[i] == ':';
        quoted ^= text.data[i] == '"';
        i += text.data[i] == '\\';
    }
    return count;
}

static bool read_policy(struct reader *reader, const struct json *json, struct policy *out)
{
    if (json->type != JSON_OBJECT || json_member(json, "Statement") == NULL)
        return refuse(reader, "A policy is an object with a %s", BYTES("Statement"));
    if (!has_only(reader, json, (const char *[]){"Version", "Id", "Statement", NULL}))
        return false;
    struct bytes version = json_text(json, "Version");
    reader->has_variables = bytes_is(version, "2012-10-17");
    if (json_member(json, "Version") && !reader->has_variables && !bytes_is(version, "2008-10-17"))
        return refuse(reader, "Version must be 2012-10-17 or 2008-10-17, not '%s'", version);
    struct json list = list_of(json_member(json, "Statement"));
    out->statements = ARENA_ARRAY(reader->arena, struct policy_statement, list.count + 1);
    JSON_FOREACH (statement, &list)
        if (!read_statement(reader, statement, &out->statements[out->count++]))
            return false;
    return list.count > 0 || refuse(reader, "%s may not be an empty list", BYTES("Statement"));
}

const char *policy_parse(struct json_parser *parser, struct arena *arena, struct bytes text,
                         enum policy_kind kind, uint64_t account, const struct policy **out)
{
    if (text.len > POLICY_BYTES_MAX)
        return "A policy may have at most 20 KB";
    const char *why = NULL;
    const struct json *json = json_parse(parser, arena, text, &why);
    if (json == NULL)
        return "The policy is not valid JSON";
    /* The parser keeps the last of a name, which would quietly drop a condition or a Deny. */
    if (members_in_tree(json) != members_in_text(text))
        return "An object in the policy has two members of one name";
    struct reader reader = {.arena = arena, .kind = kind, .account = account};
    struct policy *policy = ARENA_NEW(arena, struct policy);
    if (read_policy(&reader, json, policy))
        *out = policy;
    return reader.problem;
}
