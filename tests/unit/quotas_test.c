/* The quotas that depend on the clock or on thousands of tables, at their true values. */
#include "autoadmin/quotas.h"

#include "unit.h"

#define MINUTE_MS ((uint64_t)60 * 1000)
#define MIDNIGHT_MS (20000 * DAY_MS)

struct account {
    struct settings settings;
    struct map tables;
    struct arena arena;
    struct quota_check check;
    const char *refusal;
};

static int set_up(void **state)
{
    struct account *account = *state = test_calloc(1, sizeof *account);
    settings_init(&account->settings);
    account->check =
        (struct quota_check){&account->settings, &account->tables, MIDNIGHT_MS, &account->arena};
    return 0;
}

static int tear_down(void **state)
{
    struct account *account = *state;
    MAP_FOREACH (struct table_view, view, &account->tables)
        map_remove(&account->tables, &view->by_id);
    arena_free(&account->arena);
    settings_free(&account->settings);
    test_free(account);
    return 0;
}

/* NULL if refused. */
static Pb__Table *create(struct account *account, const char *name, uint64_t units)
{
    struct table_view *view = ARENA_NEW(&account->arena, struct table_view);
    Pb__Table *table = view->table = ARENA_NEW(&account->arena, Pb__Table);
    pb__table__init(table);
    table->details = ARENA_NEW(&account->arena, Pb__TableDetails);
    table->name = (char *)name;
    table->read_units = table->write_units = units;
    table->on_demand = units == 0;
    account->refusal = quotas_admit(&account->check, NULL, table);
    if (account->refusal != NULL)
        return NULL;
    view->id = table->id = map_count(&account->tables) + 1;
    map_add_id(&account->tables, &view->by_id, &view->id);
    return table;
}

/* No units mean on-demand. */
static bool update(struct account *account, Pb__Table *table, uint64_t units, uint64_t after_ms)
{
    Pb__Table wanted = *table;
    wanted.read_units = wanted.write_units = units;
    wanted.on_demand = units == 0;
    account->check.wall_ms = MIDNIGHT_MS + after_ms;
    account->refusal = quotas_admit(&account->check, table, &wanted);
    if (account->refusal == NULL)
        *table = wanted;
    return account->refusal == NULL;
}

static int decrease_until_refused(struct account *account, Pb__Table *table, uint64_t after_ms)
{
    int count = 0;
    while (update(account, table, table->read_units - 1, after_ms))
        count++;
    assert_non_null(strstr(account->refusal, "decreases_banked"));
    return count;
}

static void an_eager_table_decreases_27_times_a_day(void **state)
{
    Pb__Table *table = create(*state, "t", 1000);
    int count = 0;
    for (uint64_t at_ms = 0; at_ms < DAY_MS; at_ms += MINUTE_MS)
        count += decrease_until_refused(*state, table, at_ms);
    assert_int_equal(count, 27);
    assert_int_equal(decrease_until_refused(*state, table, DAY_MS), 4);
}

static void at_most_four_decreases_are_banked(void **state)
{
    Pb__Table *table = create(*state, "t", 1000);
    assert_int_equal(decrease_until_refused(*state, table, 9 * HOUR_MS), 4);
    assert_int_equal(decrease_until_refused(*state, table, 10 * HOUR_MS - 1), 0);
    assert_true(update(*state, table, 2000, 10 * HOUR_MS - 1));
    assert_int_equal(decrease_until_refused(*state, table, 12 * HOUR_MS), 3);
    assert_int_equal(decrease_until_refused(*state, table, 20 * HOUR_MS), 4);
    assert_int_equal(decrease_until_refused(*state, table, 19 * HOUR_MS), 0);
}

static void switches_to_on_demand_count_for_24_hours(void **state)
{
    struct account *account = *state;
    Pb__Table *table = create(account, "t", 5);
    for (uint64_t hour = 20; hour < 24; hour++) {
        assert_true(update(account, table, 0, hour * HOUR_MS));
        assert_true(update(account, table, 5, hour * HOUR_MS));
    }
    assert_false(update(account, table, 0, 44 * HOUR_MS - 1));
    assert_non_null(strstr(account->refusal, "in 1 s. The setting on_demand_switches"));
    assert_true(update(account, table, 0, 44 * HOUR_MS));
    assert_true(update(account, table, 5, 44 * HOUR_MS));
    assert_false(update(account, table, 0, 44 * HOUR_MS));
}

static void internal_tables_do_not_count(void **state)
{
    struct account *account = *state;
    assert_null(create(account, "t", 40001));
    assert_non_null(create(account, "!index", 40000));
    assert_non_null(create(account, "t", 40000));
    Pb__Table *large = create(account, "t", 40000);
    assert_null(create(account, "t", 1));
    assert_non_null(strstr(account->refusal, "account_read_units"));
    for (int i = 2; i < 2500; i++)
        assert_non_null(create(account, "t", 0));
    assert_null(create(account, "t", 0));
    assert_non_null(strstr(account->refusal, "account_tables"));
    large->state = PB__TABLE_STATE__TABLE_STATE_DELETING;
    assert_non_null(create(account, "t", 40000));
}

static void a_lowered_quota_lets_a_table_shrink(void **state)
{
    struct account *account = *state;
    Pb__Table *table = create(account, "t", 1000);
    account->settings.table_read_units = account->settings.account_write_units = 10;
    assert_true(update(account, table, 999, 0));
    assert_false(update(account, table, 1000, 0));
    account->settings.limits = "hardware";
    assert_true(update(account, table, 100000, 0));
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(an_eager_table_decreases_27_times_a_day),  TEST(at_most_four_decreases_are_banked),
        TEST(switches_to_on_demand_count_for_24_hours), TEST(internal_tables_do_not_count),
        TEST(a_lowered_quota_lets_a_table_shrink),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
