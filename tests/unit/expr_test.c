/* Programs on their way from router to storage node. JSON is written here with ' for ".
 * The language itself is tested through the API. */
#include "item_fixture.h"
#include "stator/base/memory.h"
#include "stator/base/message.h"
#include "stator/base/prng.h"
#include "stator/expr/compile.h"
#include "stator/expr/program.h"

#define KEY "{'id':{'S':'k'}}"
#define ITEM                                                                                 \
    "{'id':{'S':'k'},'l':{'L':[{'N':'1'},{'M':{'x':{'S':'hay'},'y':{'N':'2'}}},{'N':'3'}]}," \
    "'n':{'N':'5'},'ss':{'SS':['a','c']}}"
#define CONDITION_AND_UPDATE                                                                   \
    "{'ConditionExpression':'NOT size(l[1].x) IN (:one, n) AND (n BETWEEN :one AND n OR "      \
    "contains(ss, id)) AND attribute_type(n, :type)',"                                         \
    "'UpdateExpression':'SET l[1].y = if_not_exists(z, n) - :one, m = list_append(l, :list) "  \
    "REMOVE l[0] ADD n :one DELETE ss :set',"                                                  \
    "'ExpressionAttributeValues':{':one':{'N':'1'},':set':{'SS':['a','b']},':type':{'S':'N'}," \
    "':list':{'L':[{'M':{'q':{'NULL':true}}}]}}}"
#define PROJECTION "{'ProjectionExpression':'ss, l[2], l[1].x, l[7], n.deeper, absent'}"

/* The program is the one that a storage node would unpack. */
static struct compiled compile(struct fixture *fixture, enum expr_use use, const char *request)
{
    struct compiled compiled = {0};
    struct item_problem problem;
    if (!expr_compile(&fixture->arena, parse(fixture, request), use, &compiled, &problem))
        fail_msg("%s", problem.message);
    if (compiled.program != NULL)
        compiled.program = message_clone(&fixture->arena, &compiled.program->base);
    assert_true(program_is_valid(compiled.program));
    return compiled;
}

static void repeat(struct fixture *fixture, const char *format, int count)
{
    for (int i = 0; i < count; i++)
        buffer_printf(&fixture->out, format, i);
}

static void no_program_passes_everything_and_makes_a_bare_item(void **state)
{
    struct fixture *fixture = *state;
    assert_null(compile(fixture, EXPR_FOR_UPDATE, "{'Expected':{},'AttributeUpdates':{}}").program);
    struct bytes item = encode(fixture, ITEM);
    struct bytes out;
    assert_true(program_condition_holds(NULL, item));
    assert_bytes_equal(program_project(NULL, &fixture->arena, item), item);
    assert_int_equal(program_project_updated(NULL, &fixture->arena, item).len, 0);
    assert_null(program_update(NULL, &fixture->arena, encode(fixture, KEY), BYTES(""), &out));
    assert_bytes_equal(out, encode(fixture, KEY));
}

static void a_program_tests_updates_and_projects(void **state)
{
    struct fixture *fixture = *state;
    struct arena *arena = &fixture->arena;
    const Pb__Program *program = compile(fixture, EXPR_FOR_UPDATE, CONDITION_AND_UPDATE).program;
    struct bytes item = encode(fixture, ITEM);
    struct bytes out;
    assert_true(program_condition_holds(program, item));
    assert_false(program_condition_holds(program, BYTES("")));
    assert_null(program_update(program, arena, encode(fixture, KEY), item, &out));
    assert_bytes_equal(
        out, encode(fixture,
                    "{'id':{'S':'k'},'l':{'L':[{'M':{'x':{'S':'hay'},'y':{'N':'4'}}},{'N':'3'}]},"
                    "'m':{'L':[{'N':'1'},{'M':{'x':{'S':'hay'},'y':{'N':'2'}}},{'N':'3'},"
                    "{'M':{'q':{'NULL':true}}}]},'n':{'N':'6'},'ss':{'SS':['c']}}"));
    assert_bytes_equal(
        program_project_updated(program, arena, item),
        encode(
            fixture,
            "{'l':{'L':[{'N':'1'},{'M':{'y':{'N':'2'}}}]},'n':{'N':'5'},'ss':{'SS':['a','c']}}"));
    assert_bytes_equal(
        program_project(compile(fixture, EXPR_FOR_GET, PROJECTION).program, arena, item),
        encode(fixture, "{'l':{'L':[{'M':{'x':{'S':'hay'}}},{'N':'3'}]},'ss':{'SS':['a','c']}}"));
}

static void each_part_lists_its_top_level_attributes_once(void **state)
{
    struct fixture *fixture = *state;
    static const char *const expected[] = {[PROGRAM_CONDITION] = "id l n ss ",
                                           [PROGRAM_UPDATE_TARGETS] = "l m n ss ",
                                           [PROGRAM_PROJECTION] = ""};
    const Pb__Program *program = compile(fixture, EXPR_FOR_UPDATE, CONDITION_AND_UPDATE).program;
    for (enum program_part part = 0; part < COUNT_OF(expected); part++) {
        const struct bytes *names;
        size_t count = program_attributes(program, part, &fixture->arena, &names);
        buffer_clear(&fixture->out);
        for (size_t i = 0; i < count; i++)
            buffer_printf(&fixture->out, "%.*s ", BYTES_ARG(names[i]));
        assert_string_equal(buffer_string(&fixture->out), expected[part]);
        assert_int_equal(program_has(program, part), count > 0);
    }
}

static void key_terms_put_the_attribute_first_and_stay_out_of_the_program(void **state)
{
    struct compiled compiled =
        compile(*state, EXPR_FOR_QUERY,
                "{'KeyConditionExpression':'(:lo < a) AND b BETWEEN :lo AND :hi',"
                "'ExpressionAttributeValues':{':lo':{'S':'c'},':hi':{'S':'d'}}}");
    assert_null(compiled.program);
    assert_int_equal(compiled.key_term_count, 2);
    assert_bytes_equal(compiled.key_terms[0].name, BYTES("a"));
    assert_int_equal(compiled.key_terms[0].relation, KEY_GREATER);
    assert_int_equal(compiled.key_terms[1].relation, KEY_BETWEEN);
    assert_bytes_equal(compiled.key_terms[1].value.body, BYTES("c"));
    assert_bytes_equal(compiled.key_terms[1].upper.body, BYTES("d"));
}

static void a_large_value_travels_once_and_its_copies_are_refused(void **state)
{
    struct fixture *fixture = *state;
    buffer_append_string(&fixture->out, "{'UpdateExpression':'SET a=:v");
    repeat(fixture, ",a%d=:v", 400);
    buffer_printf(&fixture->out, "','ExpressionAttributeValues':{':v':{'S':'%*s'}}}", 300000, "");
    const Pb__Program *program =
        compile(fixture, EXPR_FOR_UPDATE, buffer_string(&fixture->out)).program;
    assert_true(program != NULL && program->n_values == 1);
    struct bytes out;
    assert_string_equal(
        program_update(program, &fixture->arena, encode(fixture, KEY), BYTES(""), &out),
        "Item size to update has exceeded the maximum allowed size");
}

/* It would be refused as too deep if it nested, and be slow if each lookup started afresh. */
static void a_large_legacy_condition_runs_on_a_wide_item(void **state)
{
    struct fixture *fixture = *state;
    buffer_append_string(&fixture->out, "{");
    repeat(fixture, "'%d':{'BOOL':true},", 60000);
    buffer_append_string(&fixture->out, "'last':{'BOOL':true}}");
    struct bytes item = encode(fixture, buffer_string(&fixture->out));
    buffer_assign(&fixture->out, BYTES("{'Expected':{"));
    repeat(fixture, "'%d':{'Value':{'BOOL':true}},", 9999);
    buffer_append_string(&fixture->out, "'last':{'Value':{'BOOL':true}}}}");
    const Pb__Program *program =
        compile(fixture, EXPR_FOR_WRITE, buffer_string(&fixture->out)).program;
    assert_true(program_condition_holds(program, item));
    assert_false(
        program_condition_holds(program, bytes_of(item.data, item.len - strlen("4last711"))));
}

static void the_deepest_expression_is_a_valid_program(void **state)
{
    struct fixture *fixture = *state;
    buffer_append_string(&fixture->out, "{'FilterExpression':'");
    repeat(fixture, "NOT ", 298);
    buffer_append_string(&fixture->out, "size(ss) < n'}");
    const Pb__Program *program =
        compile(fixture, EXPR_FOR_SCAN, buffer_string(&fixture->out)).program;
    assert_true(program_condition_holds(program, encode(fixture, ITEM)));
}

static void assert_well_formed(struct fixture *fixture, struct bytes item)
{
    buffer_clear(&fixture->out);
    value_append(&fixture->out, (struct value){VALUE_M, item});
    assert_true(value_is_encoding(buffer_bytes(&fixture->out)));
}

static void damage(Pb__Program *program, struct prng *prng)
{
    size_t at =
        prng_next(prng) % (program->n_condition + program->n_update + program->n_projection);
    Pb__Term **others = program->n_update > 0 ? program->update : program->projection;
    Pb__Term *term =
        at < program->n_condition ? program->condition[at] : others[at - program->n_condition];
    uint32_t small = (uint32_t)prng_between(prng, 0, 8);
    uint64_t kind = prng_between(prng, 0, 3);
    if (kind == 0)
        term->op = (Pb__Op)prng_between(prng, 0, PB__OP__OP_DELETE + 1);
    if (kind == 1)
        term->argument = small;
    if (kind == 2)
        term->descendants = small - 1;
    if (kind == 3 && small < program->n_values)
        program->values[small].data[at % program->values[small].len] =
            (uint8_t)prng_between(prng, 0, 11);
}

static void a_damaged_program_is_refused_or_runs_safely(void **state)
{
    struct fixture *fixture = *state;
    struct bytes item = encode(fixture, ITEM);
    const Pb__Program *originals[] = {
        compile(fixture, EXPR_FOR_UPDATE, CONDITION_AND_UPDATE).program,
        compile(fixture, EXPR_FOR_GET, PROJECTION).program};
    struct prng prng = {1};
    struct arena arena = {0};
    size_t refused = 0;
    size_t ran = 0;
    for (size_t round = 0; round < 20000; round++, arena_reset(&arena)) {
        Pb__Program *program = message_clone(&arena, &originals[round % 2]->base);
        for (size_t i = 0; i <= round % 3; i++)
            damage(program, &prng);
        if (!program_is_valid(program)) {
            refused++;
            continue;
        }
        ran++;
        program_condition_holds(program, item);
        struct bytes out = item;
        program_update(program, &arena, item, item, &out);
        assert_well_formed(fixture, out);
        assert_well_formed(fixture, program_project(program, &arena, item));
        assert_well_formed(fixture, program_project_updated(program, &arena, item));
    }
    arena_free(&arena);
    assert_true(refused > 1000 && ran > 1000);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, fixture_setup, fixture_teardown)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(no_program_passes_everything_and_makes_a_bare_item),
        TEST(a_program_tests_updates_and_projects),
        TEST(each_part_lists_its_top_level_attributes_once),
        TEST(key_terms_put_the_attribute_first_and_stay_out_of_the_program),
        TEST(a_large_value_travels_once_and_its_copies_are_refused),
        TEST(a_large_legacy_condition_runs_on_a_wide_item),
        TEST(the_deepest_expression_is_a_valid_program),
        TEST(a_damaged_program_is_refused_or_runs_safely),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
