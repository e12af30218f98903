/* The store against a plain model, on real LMDB, and what it does with a damaged file. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "stator/base/memory.h"
#include "stator/base/prng.h"
#include "stator/io/loop.h"
#include "stator/store/store.h"
#include "unit.h"

#define PIECE_BYTES 500
#define KEYS 200
#define SEEDS 6
#define STEPS 2500

#define STORE_BYTES_MAX (1024 * MIB)

struct fixture {
    struct path folder;
    struct path file;
    struct io *io;
    struct store *store;
    int checkpoint_rc;
};

static int setup(void **state)
{
    struct fixture *fixture = *state = NEW(struct fixture);
    fixture->folder = temp_folder_new();
    fixture->file = path_in(&fixture->folder, "store");
    fixture->io = loop_new();
    return store_open(fixture->io, fixture->file.text, STORE_BYTES_MAX, true, &fixture->store);
}

static int teardown(void **state)
{
    struct fixture *fixture = *state;
    store_free(fixture->store);
    loop_free(fixture->io);
    temp_folder_remove(&fixture->folder);
    free(fixture);
    return 0;
}

static void close_store(struct fixture *fixture)
{
    store_free(fixture->store);
    fixture->store = NULL;
}

static int reopen(struct fixture *fixture)
{
    close_store(fixture);
    return store_open(fixture->io, fixture->file.text, STORE_BYTES_MAX, false, &fixture->store);
}

static void on_checkpoint(void *context, int rc)
{
    struct fixture *fixture = context;
    fixture->checkpoint_rc = rc;
    io_exit(fixture->io, 0);
}

static void await_checkpoint(struct fixture *fixture)
{
    assert_int_equal(loop_run(fixture->io), 0);
    assert_int_equal(fixture->checkpoint_rc, 0);
}

static void checkpoint(struct fixture *fixture)
{
    store_freeze(fixture->store);
    store_checkpoint(fixture->store, on_checkpoint, fixture);
    await_checkpoint(fixture);
}

/* The value of each key; `data` is NULL if it is absent. */
struct contents {
    struct bytes values[KEYS];
};

struct model {
    struct fixture *fixture;
    struct prng prng;
    struct arena arena;
    struct bytes keys[KEYS]; /* Sorted and distinct. */
    size_t key_count;
    struct bytes beyond_all;
    struct contents current;
    struct contents frozen;
    struct contents durable;
    enum {
        IDLE,
        SLICING,
        FINISHING
    } stage;
};

static size_t near_a_piece_edge(struct prng *prng)
{
    uint64_t pieces = prng_between(prng, 0, prng_between(prng, 1, 8));
    uint64_t len = pieces * PIECE_BYTES + prng_between(prng, 0, 4);
    return MIN(MAX(len, 3) - 2, STORE_KEY_BYTES_MAX);
}

/* Runs of one byte with few changes, so keys share long prefixes and many begin with another. */
static struct bytes random_key(struct model *model)
{
    static const uint8_t alphabet[] = {0x00, 0xff, 0x01};
    struct prng *prng = &model->prng;
    size_t len = prng_between(prng, 0, 4) ? near_a_piece_edge(prng)
                                          : prng_between(prng, 1, STORE_KEY_BYTES_MAX);
    uint8_t *key = memset(arena_alloc(&model->arena, len), alphabet[prng_between(prng, 0, 1)], len);
    for (uint64_t changes = prng_between(prng, 0, 2); changes > 0; changes--) {
        size_t edge = near_a_piece_edge(prng);
        key[MIN(edge, len) - 1] = alphabet[prng_between(prng, 0, 2)];
    }
    return bytes_of(key, len);
}

static int compare_keys(const void *a, const void *b)
{
    return bytes_compare(*(const struct bytes *)a, *(const struct bytes *)b);
}

static void choose_keys(struct model *model)
{
    for (size_t i = 0; i < KEYS; i++)
        model->keys[i] = random_key(model);
    qsort(model->keys, KEYS, sizeof model->keys[0], compare_keys);
    model->key_count = 1;
    for (size_t i = 1; i < KEYS; i++)
        if (!bytes_equal(model->keys[i], model->keys[model->key_count - 1]))
            model->keys[model->key_count++] = model->keys[i];
    size_t len = STORE_KEY_BYTES_MAX + 1;
    model->beyond_all = bytes_of(memset(arena_alloc(&model->arena, len), 0xff, len), len);
}

static void put_random(struct model *model, size_t index)
{
    /* Some are empty, and some overflow an LMDB page. */
    size_t len = prng_between(&model->prng, 0, prng_between(&model->prng, 0, 9) ? 20 : 6000);
    uint8_t *value = arena_alloc(&model->arena, len + 1);
    for (size_t i = 0; i < len; i++)
        value[i] = (uint8_t)prng_next(&model->prng);
    model->current.values[index] = bytes_of(value, len);
    store_put(model->fixture->store, model->keys[index], bytes_of(value, len));
}

static void erase(struct model *model, size_t index)
{
    model->current.values[index] = (struct bytes){0};
    store_erase(model->fixture->store, model->keys[index]);
}

static void check_get(const struct model *model, size_t index)
{
    struct bytes expected = model->current.values[index];
    struct bytes value = {0};
    assert_int_equal(store_get(model->fixture->store, model->keys[index], &value),
                     expected.data ? 0 : ERR_NOT_FOUND);
    assert_true(bytes_equal(value, expected));
}

struct scan {
    const struct model *model;
    size_t expected[KEYS];
    size_t count;
    size_t seen;
    size_t limit;
};

static bool check_visit(void *context, struct bytes key, struct bytes value)
{
    struct scan *scan = context;
    assert_true(scan->seen < scan->count);
    size_t index = scan->expected[scan->seen++];
    assert_true(bytes_equal(key, scan->model->keys[index]));
    assert_true(bytes_equal(value, scan->model->current.values[index]));
    /* A visitor may read. */
    check_get(scan->model, scan->model->key_count - 1 - index);
    return scan->seen < scan->limit;
}

static void check_scan(const struct model *model, struct store_range range, size_t limit)
{
    struct scan scan = {.model = model, .limit = limit};
    for (size_t i = 0; i < model->key_count && scan.count < limit; i++) {
        size_t index = range.descending ? model->key_count - 1 - i : i;
        if (model->current.values[index].data != NULL &&
            bytes_within(model->keys[index], range.start, range.end))
            scan.expected[scan.count++] = index;
    }
    assert_int_equal(store_scan(model->fixture->store, range, check_visit, &scan), 0);
    assert_int_equal(scan.seen, scan.count);
}

static void check_random_scan(struct model *model)
{
    struct bytes bounds[2];
    for (size_t i = 0; i < COUNT_OF(bounds); i++)
        bounds[i] = prng_between(&model->prng, 0, 1)
                        ? random_key(model)
                        : model->keys[prng_between(&model->prng, 0, model->key_count - 1)];
    qsort(bounds, COUNT_OF(bounds), sizeof bounds[0], compare_keys);
    size_t limit = prng_between(&model->prng, 1, 30);
    check_scan(model, (struct store_range){bounds[0], bounds[1], false}, limit);
    check_scan(model, (struct store_range){bounds[0], bounds[1], true}, limit);
}

static void check_everything(const struct model *model)
{
    check_scan(model, (struct store_range){BYTES(""), model->beyond_all, false}, SIZE_MAX);
    check_scan(model, (struct store_range){BYTES(""), model->beyond_all, true}, SIZE_MAX);
}

static bool must_go_last(struct bytes key)
{
    return key.len % 3 == 0;
}

static bool start_slice(struct model *model)
{
    struct store *store = model->fixture->store;
    if (store_is_sliced(store))
        return false;
    store_write_slice(store, prng_between(&model->prng, 1, 8), must_go_last, on_checkpoint,
                      model->fixture);
    return true;
}

/* From one call to the next, reads and writes run alongside the worker. */
static void advance_checkpoint(struct model *model)
{
    if (model->stage != IDLE)
        await_checkpoint(model->fixture);
    if (model->stage == IDLE) {
        store_freeze(model->fixture->store);
        assert_int_equal(store_buffered_bytes(model->fixture->store), 0);
        model->frozen = model->current;
    }
    if (model->stage == FINISHING) {
        model->durable = model->frozen;
        model->stage = IDLE;
    } else if (prng_between(&model->prng, 0, 2) > 0 && start_slice(model)) {
        model->stage = SLICING;
    } else {
        store_checkpoint(model->fixture->store, on_checkpoint, model->fixture);
        model->stage = FINISHING;
    }
    check_everything(model);
}

/* Slices have written the first of their keys, and none that must go last. */
static void expect_slices(struct model *model)
{
    for (size_t i = 0; i < model->key_count; i++) {
        if (must_go_last(model->keys[i]))
            continue;
        struct bytes value = {0};
        struct bytes frozen = model->frozen.values[i];
        bool found = store_get(model->fixture->store, model->keys[i], &value) == 0;
        if (found != (frozen.data != NULL) || !bytes_equal(value, frozen))
            return;
        model->durable.values[i] = frozen;
    }
}

static void crash(struct model *model)
{
    if (model->stage == FINISHING)
        advance_checkpoint(model);
    if (model->stage == SLICING)
        await_checkpoint(model->fixture);
    assert_int_equal(reopen(model->fixture), 0);
    if (model->stage == SLICING)
        expect_slices(model);
    model->stage = IDLE;
    model->current = model->durable;
    check_everything(model);
}

static void random_step(struct model *model)
{
    size_t index = prng_between(&model->prng, 0, model->key_count - 1);
    uint64_t roll = prng_between(&model->prng, 0, 999);
    if (roll < 450) {
        put_random(model, index);
    } else if (roll < 650) {
        erase(model, index);
    } else if (roll < 660) {
        /* Neighbours go together, which empties whole sub-ranges. */
        for (size_t i = index; i < MIN(index + 30, model->key_count); i++)
            erase(model, i);
    } else if (roll < 850) {
        check_get(model, index);
    } else if (roll < 986) {
        check_random_scan(model);
    } else if (roll < 998) {
        advance_checkpoint(model);
    } else {
        crash(model);
    }
}

static void agrees_with_a_model(void **state)
{
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        print_message("seed %" PRIu64 "\n", seed);
        struct model model = {.fixture = *state, .prng = {seed}};
        choose_keys(&model);
        for (int step = 0; step < STEPS; step++)
            random_step(&model);
        crash(&model);
        for (size_t i = 0; i < model.key_count; i++)
            erase(&model, i);
        checkpoint(model.fixture);
        check_everything(&model);
        arena_free(&model.arena);
    }
}

static bool count_visit(void *context, struct bytes key, struct bytes value)
{
    ++*(size_t *)context;
    return true;
}

#define MANY 40000

struct numbered_key {
    uint8_t bytes[40];
    size_t len;
};

/* They sort by number. Odd hundreds differ only past what the buffer's nodes hold of a key. */
static struct numbered_key numbered_key(uint32_t number)
{
    struct numbered_key key = {.len = number / 100 % 2 ? sizeof key.bytes : 8};
    store_be32(key.bytes, number / 100);
    store_be32(key.bytes + key.len - 4, number % 100);
    return key;
}

static bool note_number(void *context, struct bytes key, struct bytes value)
{
    *(uint32_t *)context = load_be32(value.data);
    return false;
}

static uint32_t first_number(struct store *store, struct store_range range)
{
    uint32_t number = UINT32_MAX;
    assert_int_equal(store_scan(store, range, note_number, &number), 0);
    return number;
}

static void a_large_buffer_finds_every_key_and_its_neighbours(void **state)
{
    struct store *store = ((struct fixture *)*state)->store;
    static const uint32_t strides[] = {7919, MANY - 1, 1};
    for (size_t pass = 0; pass < COUNT_OF(strides); pass++) {
        /* Each pass brings a third of the keys, in an order of its own, and repeats the earlier. */
        for (uint32_t i = 0, number = 0; i < MANY; i++, number = (number + strides[pass]) % MANY) {
            struct numbered_key key = numbered_key(number);
            uint8_t value[4];
            store_be32(value, number);
            if (number % COUNT_OF(strides) <= pass)
                store_put(store, bytes_of(key.bytes, key.len), bytes_of(value, sizeof value));
        }
    }
    for (uint32_t number = 0; number < MANY; number++) {
        struct numbered_key made = numbered_key(number);
        struct bytes key = bytes_of(made.bytes, made.len);
        struct bytes value;
        assert_int_equal(store_get(store, key, &value), 0);
        assert_int_equal(load_be32(value.data), number);
        assert_int_equal(first_number(store, (struct store_range){key, BYTES("z"), false}), number);
        assert_int_equal(first_number(store, (struct store_range){BYTES(""), key, true}),
                         (uint32_t)(number - 1));
    }
    for (int descending = 0; descending < 2; descending++) {
        size_t visits = 0;
        struct store_range all = {BYTES(""), BYTES("z"), descending};
        assert_int_equal(store_scan(store, all, count_visit, &visits), 0);
        assert_int_equal(visits, MANY);
    }
}

static bool none(struct bytes key)
{
    return false;
}

static void a_slice_takes_more_of_the_keys_that_share_a_leaf(void **state)
{
    struct fixture *fixture = *state;
    for (uint32_t number = 0; number < 200; number++) {
        struct numbered_key key = numbered_key(number);
        store_put(fixture->store, bytes_of(key.bytes, key.len), BYTES(""));
    }
    store_freeze(fixture->store);
    /* A page for each of the first hundred, and two for all the rest. */
    size_t slices = 0;
    for (; !store_is_sliced(fixture->store); slices++) {
        assert_int_equal((int)(store_sliced_share(fixture->store) * 102 + 0.5), 10 * slices);
        store_write_slice(fixture->store, 10, none, on_checkpoint, fixture);
        await_checkpoint(fixture);
    }
    assert_int_equal(slices, 11);
}

/* Checkpoints three keys, and then changes one bit of `victim` in the file. */
static void damage(struct fixture *fixture, struct bytes victim)
{
    store_put(fixture->store, BYTES("apple"), BYTES("the first value"));
    store_put(fixture->store, BYTES("banana"), BYTES("the second value"));
    store_put(fixture->store, BYTES("cherry"), BYTES("the third value"));
    checkpoint(fixture);
    close_store(fixture);
    struct buffer file = file_read(fixture->file.text);
    const uint8_t *found = memmem(file.data, file.len, victim.data, victim.len);
    assert_non_null(found);
    file_flip_bit(fixture->file.text, (size_t)(found - file.data) + victim.len - 1);
    buffer_free(&file);
    assert_int_equal(reopen(fixture), 0);
}

static void a_damaged_value_is_reported_until_overwritten(void **state)
{
    struct fixture *fixture = *state;
    damage(fixture, BYTES("second"));
    struct bytes value;
    assert_int_equal(store_get(fixture->store, BYTES("banana"), &value), ERR_CORRUPT);
    assert_int_equal(store_get(fixture->store, BYTES("cherry"), &value), 0);
    assert_bytes_equal(value, BYTES("the third value"));

    struct store_range all = {BYTES("a"), BYTES("z"), false};
    size_t visits = 0;
    assert_int_equal(store_scan(fixture->store, all, count_visit, &visits), ERR_CORRUPT);
    assert_int_equal(visits, 1);
    visits = 0;
    assert_int_equal(store_scan_keys(fixture->store, all, count_visit, &visits), 0);
    assert_int_equal(visits, 3);

    store_put(fixture->store, BYTES("banana"), BYTES("mended"));
    checkpoint(fixture);
    visits = 0;
    assert_int_equal(store_scan(fixture->store, all, count_visit, &visits), 0);
    assert_int_equal(visits, 3);
}

static void a_damaged_key_does_not_pass_for_another(void **state)
{
    struct fixture *fixture = *state;
    damage(fixture, BYTES("apple"));
    struct bytes value;
    assert_int_equal(store_get(fixture->store, BYTES("appld"), &value), ERR_CORRUPT);
    /* Nor may the item that it hides pass for absent. */
    assert_int_equal(store_get(fixture->store, BYTES("apple"), &value), ERR_CORRUPT);
    size_t visits = 0;
    struct store_range from_apple = {BYTES("apple"), BYTES("z"), false};
    assert_int_equal(store_scan_keys(fixture->store, from_apple, count_visit, &visits),
                     ERR_CORRUPT);
}

static void a_missing_or_emptied_file_is_damage(void **state)
{
    struct fixture *fixture = *state;
    close_store(fixture);
    assert_int_equal(truncate(fixture->file.text, 0), 0);
    assert_int_equal(reopen(fixture), ERR_CORRUPT);
    assert_int_equal(unlink(fixture->file.text), 0);
    assert_int_equal(reopen(fixture), ERR_CORRUPT);
}

static void erased_space_counts_as_reusable(void **state)
{
    static const uint8_t large[MIB];
    struct fixture *fixture = *state;
    store_put(fixture->store, BYTES("key"), bytes_of(large, sizeof large));
    checkpoint(fixture);
    assert_true(store_reusable_bytes(fixture->store) < sizeof large / 2);
    store_erase(fixture->store, BYTES("key"));
    checkpoint(fixture);
    assert_true(store_reusable_bytes(fixture->store) >= sizeof large);
}

static uint64_t mapped_bytes(const char *path)
{
    FILE *maps = fopen("/proc/self/smaps", "re");
    char line[1024];
    while (fgets(line, sizeof line, maps) != NULL && strstr(line, path) == NULL)
        ;
    while (fgets(line, sizeof line, maps) != NULL && strncmp(line, "Rss:", 4) != 0)
        ;
    fclose(maps);
    return strtoull(line + 4, NULL, 10) * KIB;
}

static void new_pages_are_mapped_before_they_are_read(void **state)
{
    static const uint8_t large[4 * MIB];
    struct fixture *fixture = *state;
    store_put(fixture->store, BYTES("first"), BYTES("value"));
    checkpoint(fixture);
    store_put(fixture->store, BYTES("key"), bytes_of(large, sizeof large));
    checkpoint(fixture);
    assert_true(mapped_bytes(fixture->file.text) >= sizeof large);
}

static void a_file_cut_short_is_damage(void **state)
{
    static const uint8_t large[64 * KIB];
    struct fixture *fixture = *state;
    store_put(fixture->store, BYTES("key"), bytes_of(large, sizeof large));
    checkpoint(fixture);
    close_store(fixture);
    assert_int_equal(truncate(fixture->file.text, sizeof large / 2), 0);
    assert_int_equal(reopen(fixture), ERR_CORRUPT);
}

#define TEST(test) cmocka_unit_test_setup_teardown(test, setup, teardown)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(agrees_with_a_model),
        TEST(a_large_buffer_finds_every_key_and_its_neighbours),
        TEST(a_slice_takes_more_of_the_keys_that_share_a_leaf),
        TEST(a_damaged_value_is_reported_until_overwritten),
        TEST(a_damaged_key_does_not_pass_for_another),
        TEST(a_missing_or_emptied_file_is_damage),
        TEST(a_file_cut_short_is_damage),
        TEST(erased_space_counts_as_reusable),
        TEST(new_pages_are_mapped_before_they_are_read),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
