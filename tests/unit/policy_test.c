#include <fnmatch.h>
#include <stdlib.h>

#include "router/access/policy.h"
#include "unit.h"

#define ACCOUNT 123456789012
#define OTHERS "arn:aws:dynamodb:*:210987654321:table/orders"
#define TABLES "arn:aws:dynamodb:us-east-1:123456789012:table/"
#define ALLOW_ALL "'Effect':'Allow','Action':'*','Resource':'*'"
#define DENY_ALL "'Effect':'Deny','Action':'*','Resource':'*'"

static struct arena arena;
static struct json_parser *parser;

/* Policies are written with single quotes, to be readable. */
static const char *parse(const char *statements, enum policy_kind kind, const struct policy **out)
{
    const char *text =
        arena_printf(&arena, "{'Version':'2012-10-17','Statement':[{%s}]}", statements);
    return policy_parse(parser, &arena, bytes_of_string(requote(&arena, text)), kind, ACCOUNT, out);
}

static enum policy_verdict judge(const char *statements, struct policy_question question)
{
    const struct policy *policy = NULL;
    const char *problem = parse(
        statements, strstr(statements, "Principal") ? POLICY_OF_RESOURCE : POLICY_OF_KEY, &policy);
    if (problem != NULL)
        fail_msg("%s: %s", statements, problem);
    size_t steps = 100000;
    question.steps_left = &steps;
    question.user = "ann";
    question.action = question.action ? question.action : "GetItem";
    question.resource = question.resource.len ? question.resource : BYTES(TABLES "orders");
    return policy_judge(policy, &arena, &question);
}

static void what_is_not_implemented_is_refused(void **state)
{
    static const struct {
        const char *statement, *complaint;
    } cases[] = {
        {"'Effect':'allow','Action':'*','Resource':'*'", "Effect"},
        {"'Effect':'Allow','Resource':'*'", "Action"},
        {ALLOW_ALL ",'NotAction':'*'", "only one"},
        {ALLOW_ALL ",'Principal':'*'", "'Principal'"},
        {ALLOW_ALL ",'Conditions':{}", "'Conditions'"},
        {ALLOW_ALL ",'Condition':null", "null"},
        {ALLOW_ALL ",'Condition':[]", "object"},
        {ALLOW_ALL ",'Effect':'Deny'", "two members"},
        {ALLOW_ALL ",'Eff\\u0065ct':'Deny'", "two members"},
        {"'Effect':'Allow','Action':[],'Resource':'*'", "empty"},
        {"'Effect':'Allow','Action':[1],'Resource':'*'", "strings"},
        {"'Effect':'Allow','Action':'s3:GetObject','Resource':'*'", "s3:GetObject"},
        {"'Effect':'Deny','Action':'dynamodb:TransactWriteItems','Resource':'*'", "not an action"},
        {"'Effect':'Deny','Action':'dynamodb:DeleteTabel','Resource':'*'", "matches no action"},
        {"'Effect':'Allow','NotAction':'dynamodb:Delte*','Resource':'*'", "matches no action"},
        {"'Effect':'Deny','Action':'dynamodb:Transact*','Resource':'*'", "matches no action"},
        {"'Effect':'Deny','Action':'*','Resource':'orders'", "A resource"},
        {"'Effect':'Deny','Action':'*','Resource':'" OTHERS "'", "forbid nothing"},
        {"'Effect':'Allow','Action':'*','NotResource':'" OTHERS "'", "forbid nothing"},
        {"'Effect':'Deny','Action':'*','Resource':'arn:aws:dynamodb:r:1'", "A resource"},
        {"'Effect':'Deny','Action':'*','Resource':'" TABLES "${aws:userid}'", "variable"},
        {ALLOW_ALL ",'Condition':{'IpAddress':{'aws:SourceIp':'192.0.2.0/24'}}", "IpAddress"},
        {ALLOW_ALL ",'Condition':{'Bool':{'aws:SecureTransport':true}}", "SecureTransport"},
        {ALLOW_ALL ",'Condition':{'Bool':{'dynamodb:FullTableScan':'yes'}}", "true or false"},
        {ALLOW_ALL ",'Condition':{'StringEquals':{'dynamodb:LeadingKeys':'a'}}", "ForAllValues"},
        {ALLOW_ALL ",'Condition':{'StringEquals':{}}", "condition keys"},
    };
    const struct policy *policy = NULL;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *problem = parse(cases[i].statement, POLICY_OF_KEY, &policy);
        if (problem == NULL || strstr(problem, cases[i].complaint) == NULL)
            fail_msg("%s: %s", cases[i].statement, problem);
    }
    static const char *const principals[] = {
        "",
        ",'NotPrincipal':'*'",
        ",'Principal':{'Service':'lambda.amazonaws.com'}",
        ",'Principal':{'AWS':'arn:aws:iam::999999999999:root'}",
        ",'Principal':{'AWS':'arn:aws:iam::123456789012:role/ann'}",
        ",'Principal':{'AWS':'arn:aws:iam::123456789012:user/a*'}",
    };
    for (size_t i = 0; i < COUNT_OF(principals); i++)
        assert_non_null(parse(arena_printf(&arena, ALLOW_ALL "%s", principals[i]),
                              POLICY_OF_RESOURCE, &policy));
    assert_null(policy);
}

static void a_deny_prevails_in_any_order(void **state)
{
    struct policy_question question = {0};
    assert_int_equal(judge(ALLOW_ALL, question), POLICY_ALLOWS);
    assert_int_equal(judge(ALLOW_ALL "},{" DENY_ALL, question), POLICY_DENIES);
    assert_int_equal(judge(DENY_ALL "},{" ALLOW_ALL, question), POLICY_DENIES);
    assert_int_equal(judge("'Effect':'Allow','Action':'DynamoDB:get*','Resource':'*'", question),
                     POLICY_ALLOWS);
    assert_int_equal(judge("'Effect':'Allow','NotAction':'dynamodb:Get*','Resource':'*'", question),
                     POLICY_SILENT);
    assert_int_equal(judge("'Effect':'Deny','Action':'*','NotResource':'" TABLES "x'", question),
                     POLICY_DENIES);
}

static bool covers(const char *pattern, const char *resource)
{
    return judge(arena_printf(&arena, "'Effect':'Allow','Action':'*','Resource':'%s'", pattern),
                 (struct policy_question){.resource = bytes_of_string(resource)}) == POLICY_ALLOWS;
}

static void arns_match_field_by_field(void **state)
{
    assert_true(covers("arn:aws:dynamodb:*:*:table/orders", TABLES "orders"));
    assert_true(covers("arn:aws:dynamodb:*", TABLES "orders"));
    assert_true(covers(TABLES "orders/*", TABLES "orders/stream/2020-01-01T00:00:00.000"));
    assert_true(covers(TABLES "${aws:username}-*", TABLES "ann-notes"));
    assert_false(covers(TABLES "${aws:username}-*", TABLES "bob-notes"));
    assert_false(covers(TABLES "orders", TABLES "orders/index/by"));
    assert_false(covers(TABLES "orders", TABLES "Orders"));
    assert_false(covers(TABLES "*", "*"));
    assert_false(covers("arn:aws:dynamodb:*:*:table/mine", TABLES "yours/stream/:1:table/mine"));
}

static void principals_are_users_or_the_account(void **state)
{
    struct policy_question question = {0};
    const char *form = "%s,'Principal':{'AWS':'arn:aws:iam::123456789012:%s'}";
    assert_int_equal(judge(arena_printf(&arena, form, ALLOW_ALL, "user/ann"), question),
                     POLICY_ALLOWS);
    assert_int_equal(judge(arena_printf(&arena, form, DENY_ALL, "user/anne"), question),
                     POLICY_SILENT);
    assert_int_equal(judge(arena_printf(&arena, form, ALLOW_ALL, "root"), question), POLICY_SILENT);
    assert_int_equal(judge(arena_printf(&arena, form, DENY_ALL, "root"), question), POLICY_DENIES);
}

static enum policy_verdict judge_values(const char *effect, const char *test, const char *pattern,
                                        struct condition_values values)
{
    return judge(arena_printf(&arena, "%s,'Condition':{'%s':{'dynamodb:Attributes':%s}}", effect,
                              test, pattern),
                 (struct policy_question){.conditions[CONDITION_ATTRIBUTES] = values});
}

static void conditions_follow_iam(void **state)
{
    /* Whether each holds for no values, a, a and c, and c. */
    static const struct {
        const char *test, *patterns, *holds;
    } cases[] = {
        {"ForAllValues:StringEquals", "['a','b']", "yynn"},
        {"ForAnyValue:StringEquals", "['a','b']", "nyyn"},
        {"ForAllValues:StringNotEquals", "['a','b']", "ynny"},
        {"ForAnyValue:StringNotLike", "['a*','b']", "nnyy"},
        {"ForAnyValue:StringEqualsIfExists", "'a'", "yyyn"},
        {"ForAnyValue:StringEquals", "'*'", "nnnn"},
        {"Null", "true", "ynnn"},
        {"Null", "'false'", "nyyy"},
    };
    struct bytes names[] = {BYTES("a"), BYTES("c")};
    struct condition_values sets[] = {
        {0}, {names, 1, false}, {names, 2, false}, {names + 1, 1, false}};
    struct condition_values all = {names, 1, true};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        for (size_t j = 0; j < COUNT_OF(sets); j++)
            assert_int_equal(judge_values(ALLOW_ALL, cases[i].test, cases[i].patterns, sets[j]),
                             cases[i].holds[j] == 'y' ? POLICY_ALLOWS : POLICY_SILENT);
        assert_int_equal(judge_values(ALLOW_ALL, cases[i].test, cases[i].patterns, all),
                         POLICY_SILENT);
        assert_int_equal(judge_values(DENY_ALL, cases[i].test, cases[i].patterns, all),
                         POLICY_DENIES);
    }
}

static const char *random_text(unsigned *seed, const char *letters)
{
    char *text = arena_zalloc(&arena, 8);
    for (int i = rand_r(seed) % 8; i-- > 0;)
        text[i] = letters[(size_t)rand_r(seed) % strlen(letters)];
    return text;
}

static bool is_like(const char *pattern, const char *text)
{
    struct bytes value = bytes_of_string(text);
    return judge_values(ALLOW_ALL, "ForAnyValue:StringLike", arena_printf(&arena, "'%s'", pattern),
                        (struct condition_values){&value, 1, false}) == POLICY_ALLOWS;
}

static void wildcards_agree_with_fnmatch(void **state)
{
    unsigned seed = 1;
    for (int i = 0; i < 20000; i++) {
        const char *pattern = random_text(&seed, "aab*?");
        const char *text = random_text(&seed, "aab*");
        if (is_like(pattern, text) != (fnmatch(pattern, text, 0) == 0))
            fail_msg("'%s' against '%s'", pattern, text);
        arena_reset(&arena);
    }
    assert_true(is_like("a?b", "a\u20acb"));
    assert_false(is_like("a*??b", "a\u20acb"));
}

static void work_is_bounded(void **state)
{
    char *text = memset(arena_zalloc(&arena, 2001), 'a', 2000);
    struct bytes value = bytes_of_string(text);
    assert_int_equal(judge_values(ALLOW_ALL "},{" DENY_ALL, "ForAnyValue:StringLike",
                                  arena_printf(&arena, "'*%.1000sb'", text),
                                  (struct condition_values){&value, 1, false}),
                     POLICY_TOO_COSTLY);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_is_not_implemented_is_refused),
        cmocka_unit_test(a_deny_prevails_in_any_order),
        cmocka_unit_test(arns_match_field_by_field),
        cmocka_unit_test(principals_are_users_or_the_account),
        cmocka_unit_test(conditions_follow_iam),
        cmocka_unit_test(wildcards_agree_with_fnmatch),
        cmocka_unit_test(work_is_bounded),
    };
    parser = json_parser_new();
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    json_parser_free(parser);
    arena_free(&arena);
    return failed;
}
