/* The item and key encodings. JSON is written here with ' for ". */
#include "item_fixture.h"
#include "stator/base/memory.h"
#include "stator/item/item_json.h"
#include "stator/item/key.h"
#include "stator/item/value.h"

/* Moves what has been written to `out` into the arena. */
static struct bytes take_output(struct fixture *fixture)
{
    struct bytes output = arena_copy(&fixture->arena, buffer_bytes(&fixture->out));
    buffer_clear(&fixture->out);
    return output;
}

static const char *item_of(struct fixture *fixture, const char *value)
{
    return arena_printf(&fixture->arena, "{'a':%s}", value);
}

static void every_type_round_trips_and_has_its_size(void **state)
{
    static const struct {
        const char *value;
        size_t size;
    } cases[] = {
        {"{'S':''}", 0},
        {"{'S':'é\\u000a\\\\'}", 4},
        {"{'N':'-12.5'}", 4},
        {"{'B':''}", 0},
        {"{'B':'AP8='}", 2},
        {"{'SS':['','ab','c']}", 3},
        {"{'NS':['-1','2','10']}", 7},
        {"{'BS':['AA==','AAAA']}", 4},
        {"{'BOOL':false}", 1},
        {"{'BOOL':true}", 1},
        {"{'NULL':true}", 1},
        {"{'L':[]}", 3},
        {"{'L':[{'S':'xy'},{'L':[]}]}", 10},
        {"{'M':{}}", 3},
        {"{'M':{'key':{'S':'xy'}}}", 9},
    };
    struct fixture *fixture = *state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *text = item_of(fixture, cases[i].value);
        struct bytes item = encode(fixture, text);
        item_to_json(&fixture->out, item);
        assert_string_equal(take_output(fixture).data, requote(&fixture->arena, text));
        assert_int_equal(item_size(item), strlen("a") + cases[i].size);
    }
}

/* These bytes are on users' disks. */
static void the_encoding_is_fixed(void **state)
{
    assert_bytes_equal(encode(*state, "{'s':{'SS':['y','x']},'n':{'N':'12'}}"),
                       BYTES("\1n\2\4\3\x83\x0d\0"
                             "\1s\4\4\1x\1y"));
}

static void equal_items_have_equal_bytes(void **state)
{
    assert_bytes_equal(encode(*state, "{'b':{'NS':['1e1','2.0']},'a':{'S':'x'},'a':{'S':'y'}}"),
                       encode(*state, "{'a':{'S':'y'},'b':{'NS':['2','10']}}"));
}

static void finds_an_attribute_after_a_long_one(void **state)
{
    struct fixture *fixture = *state;
    struct bytes item = encode(
        fixture, arena_printf(&fixture->arena, "{'a':{'S':'%020000d'},'ab':{'S':'found'}}", 0));
    struct value value;
    assert_true(item_find(item, BYTES("ab"), &value));
    assert_int_equal(value.type, VALUE_S);
    assert_bytes_equal(value.body, BYTES("found"));
    assert_false(item_find(item, BYTES("b"), &value));
    assert_int_equal(item_size(item), 1 + 20000 + 2 + 5);
}

static void refuses_bad_values_and_says_why(void **state)
{
    static const struct {
        const char *value;
        bool malformed;
        const char *words;
    } cases[] = {
        {"{}", false, "AttributeValue is empty"},
        {"{'S':'x','N':'1'}", false, "more than one datatypes"},
        {"{'N':'one'}", false, "numeric value: one"},
        {"{'N':'1e126'}", false, "Number overflow"},
        {"{'SS':[]}", false, "may not be empty"},
        {"{'NS':['1','1.0']}", false, "contains duplicates"},
        {"{'NULL':false}", false, "must have the value of true"},
        {"{'N':1}", true, "Unexpected value type"},
        {"{'L':{}}", true, "Unexpected value type"},
        {"{'B':'AAA'}", true, "multiple of 4"},
        {"{'B':'A=AA'}", true, "Invalid character"},
        {"{'B':'    AAAA'}", true, "Invalid character"},
    };
    struct fixture *fixture = *state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct bytes item;
        assert_false(try_encode(fixture, item_of(fixture, cases[i].value), &item));
        assert_int_equal(fixture->problem.malformed, cases[i].malformed);
        if (strstr(fixture->problem.message, cases[i].words) == NULL)
            fail_msg("%s: %s", cases[i].value, fixture->problem.message);
    }
}

static void nesting_stops_at_the_limit(void **state)
{
    struct fixture *fixture = *state;
    const char *value = "{'S':'x'}";
    for (int depth = 1; depth <= ITEM_DEPTH_MAX + 1; depth++) {
        struct bytes item;
        assert_int_equal(try_encode(fixture, item_of(fixture, value), &item),
                         depth <= ITEM_DEPTH_MAX);
        value = arena_printf(&fixture->arena, depth % 2 ? "{'L':[%s]}" : "{'M':{'m':%s}}", value);
    }
}

static void a_stored_item_round_trips_and_checks_its_version(void **state)
{
    struct fixture *fixture = *state;
    stored_item_append(&fixture->out, &(struct stored_item){7, 1700000000000, 3, BYTES("item")});
    struct stored_item stored;
    assert_true(stored_item_decode(buffer_bytes(&fixture->out), &stored));
    assert_int_equal(stored.slot, 7);
    assert_int_equal(stored.written_ms, 1700000000000);
    assert_int_equal(stored.turn, 3);
    assert_bytes_equal(stored.item, BYTES("item"));
    assert_false(stored_item_decode(bytes_of(fixture->out.data, 20), &stored));
    fixture->out.data[0]++;
    assert_false(stored_item_decode(take_output(fixture), &stored));
}

static struct bytes boundary(struct fixture *fixture, uint64_t table, uint32_t index,
                             uint32_t count)
{
    key_append_boundary(&fixture->out, table, index, count);
    return take_output(fixture);
}

static void partitions_share_out_a_tables_keys_evenly(void **state)
{
    struct fixture *fixture = *state;
    const uint64_t table = 0x1ff;
    size_t keys_in[3] = {0};
    for (int byte = 0; byte <= 0xff; byte++) {
        uint8_t hash[KEY_HASH_BYTES];
        memset(hash, byte, sizeof hash);
        key_append(&fixture->out, table, hash, BYTES("\xff\xff"));
        struct bytes key = take_output(fixture);
        for (uint32_t i = 0; i < 3; i++)
            keys_in[i] += bytes_within(key, boundary(fixture, table, i, 3),
                                       boundary(fixture, table, i + 1, 3));
    }
    assert_int_equal(keys_in[0], 85);
    assert_int_equal(keys_in[1], 85);
    assert_int_equal(keys_in[2], 86);
    struct bytes end = boundary(fixture, table, 3, 3);
    assert_true(bytes_compare(end, boundary(fixture, table + 1, 0, 1)) <= 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_type_round_trips_and_has_its_size),
        cmocka_unit_test(the_encoding_is_fixed),
        cmocka_unit_test(equal_items_have_equal_bytes),
        cmocka_unit_test(finds_an_attribute_after_a_long_one),
        cmocka_unit_test(refuses_bad_values_and_says_why),
        cmocka_unit_test(nesting_stops_at_the_limit),
        cmocka_unit_test(a_stored_item_round_trips_and_checks_its_version),
        cmocka_unit_test(partitions_share_out_a_tables_keys_evenly),
    };
    return cmocka_run_group_tests(tests, fixture_setup, fixture_teardown);
}
