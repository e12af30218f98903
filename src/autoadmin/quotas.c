#include "quotas.h"

#include <inttypes.h>

#include "stator/catalog/internal_tables.h"
#include "stator/catalog/table.h"

#define REFUSAL(check, setting, format, ...)                                          \
    arena_printf((check)->arena,                                                      \
                 "Subscriber limit exceeded: " format ". The setting %s raises this " \
                 "quota, and --limits hardware lifts it",                             \
                 __VA_ARGS__, setting)

struct units {
    uint64_t provisioned, maximum, warm;
};

struct side {
    const char *name, *table_setting, *account_setting;
    uint64_t table_quota, account_quota;
    uint64_t on_demand_warm_units;
    struct units (*units_of)(const Pb__Table *table);
    uint64_t (*index_units_of)(const Pb__Index *index);
};

static struct units reads_of(const Pb__Table *table)
{
    return (struct units){table->read_units, table->read_units_max,
                          table->details->warm_read_units};
}

static struct units writes_of(const Pb__Table *table)
{
    return (struct units){table->write_units, table->write_units_max,
                          table->details->warm_write_units};
}

static uint64_t index_reads_of(const Pb__Index *index)
{
    return index->read_units;
}

static uint64_t index_writes_of(const Pb__Index *index)
{
    return index->write_units;
}

static uint64_t provisioned_with_indexes(const struct side *side, const Pb__Table *table)
{
    uint64_t total = side->units_of(table).provisioned;
    for (size_t i = 0; i < table->n_global_indexes; i++)
        total += side->index_units_of(table->global_indexes[i]);
    return total;
}

static bool is_neighbour(const Pb__Table *other, const Pb__Table *table)
{
    return other->account == table->account && other->id != table->id &&
           !table_is_internal(other) && other->state != PB__TABLE_STATE__TABLE_STATE_DELETING;
}

static const char *check_table_count(const struct quota_check *check, const Pb__Table *table)
{
    uint64_t quota = check->settings->account_tables;
    uint64_t count = 0;
    if (map_count(check->tables) < quota)
        return NULL;
    MAP_FOREACH (struct table_view, other, check->tables)
        count += is_neighbour(other->table, table);
    if (count < quota)
        return NULL;
    return REFUSAL(check, "account_tables", "There is a limit of %" PRIu64 " tables per subscriber",
                   quota);
}

static const char *check_account_units(const struct quota_check *check, const struct side *side,
                                       const Pb__Table *before, const Pb__Table *table)
{
    uint64_t total = provisioned_with_indexes(side, table);
    if (total <= (before ? provisioned_with_indexes(side, before) : 0))
        return NULL;
    MAP_FOREACH (struct table_view, other, check->tables)
        if (is_neighbour(other->table, table))
            total += provisioned_with_indexes(side, other->table);
    if (total <= side->account_quota)
        return NULL;
    return REFUSAL(check, side->account_setting,
                   "This request would bring the account's %sCapacityUnits to %" PRIu64
                   ", above its limit of %" PRIu64,
                   side->name, total, side->account_quota);
}

static const char *check_units(const struct quota_check *check, const struct side *side,
                               const Pb__Table *before, const Pb__Table *after)
{
    struct units had = before ? side->units_of(before) : (struct units){0};
    struct units wanted = side->units_of(after);
    const struct {
        const char *field;
        uint64_t had, wanted;
    } amounts[] = {
        {"ProvisionedThroughput", had.provisioned, wanted.provisioned},
        {"OnDemandThroughput", had.maximum, wanted.maximum},
        /* An on-demand table is given some unasked. */
        {"WarmThroughput", MAX(had.warm, after->on_demand ? side->on_demand_warm_units : 0),
         wanted.warm},
    };
    for (size_t i = 0; i < COUNT_OF(amounts); i++)
        if (amounts[i].wanted > MAX(amounts[i].had, side->table_quota))
            return REFUSAL(check, side->table_setting,
                           "The requested %s, %" PRIu64
                           ", is above TableMax%sCapacityUnits, which is %" PRIu64,
                           amounts[i].field, amounts[i].wanted, side->name, side->table_quota);
    return table_is_internal(after) ? NULL : check_account_units(check, side, before, after);
}

static const char *spend_decrease(const struct quota_check *check, Pb__TableDetails *details)
{
    const struct settings *settings = check->settings;
    uint64_t last_ms = details->decreases_counted_ms;
    uint64_t now_ms = MAX(check->wall_ms, last_ms); /* Another host's clock may have been ahead. */
    uint64_t left = settings->decreases_banked;
    if (last_ms != 0 && last_ms / DAY_MS == now_ms / DAY_MS)
        left = MIN(left, details->decreases_left +
                             (now_ms / HOUR_MS - last_ms / HOUR_MS) * settings->decreases_per_hour);
    if (left == 0)
        return REFUSAL(check, "decreases_banked",
                       "Provisioned throughput decreases are limited within a given UTC day. A "
                       "table starts the day with %" PRIu64 " and gains %" PRIu64
                       " on each hour (decreases_per_hour); the next hour is in %" PRIu64 " s",
                       settings->decreases_banked, settings->decreases_per_hour,
                       howmany(HOUR_MS - now_ms % HOUR_MS, 1000));
    details->decreases_left = left - 1;
    details->decreases_counted_ms = now_ms;
    return NULL;
}

static const char *spend_switch(const struct quota_check *check, Pb__TableDetails *details)
{
    uint64_t window_ms = check->settings->on_demand_window_s * 1000;
    uint64_t *recent = ARENA_ARRAY(check->arena, uint64_t, details->n_switches_ms + 1);
    size_t count = 0;
    for (size_t i = 0; i < details->n_switches_ms; i++)
        if (details->switches_ms[i] + window_ms > check->wall_ms)
            recent[count++] = details->switches_ms[i];
    uint64_t quota = check->settings->on_demand_switches;
    if (count >= quota)
        return REFUSAL(check, "on_demand_switches",
                       "Updates to PayPerRequest mode are limited to %" PRIu64 " in %" PRIu64
                       " s; the next can be made in %" PRIu64 " s",
                       quota, check->settings->on_demand_window_s,
                       howmany(recent[count - quota] + window_ms - check->wall_ms, 1000));
    recent[count++] = check->wall_ms;
    details->switches_ms = recent;
    details->n_switches_ms = count;
    return NULL;
}

/* What holds for a table and for each of its global indexes alike. */
static const char *admit_throughput(const struct quota_check *check, const Pb__Table *before,
                                    Pb__Table *after)
{
    const struct settings *settings = check->settings;
    const struct side sides[] = {
        {"Read", "table_read_units", "account_read_units", settings->table_read_units,
         settings->account_read_units, ON_DEMAND_WARM_READ_UNITS, reads_of, index_reads_of},
        {"Write", "table_write_units", "account_write_units", settings->table_write_units,
         settings->account_write_units, ON_DEMAND_WARM_WRITE_UNITS, writes_of, index_writes_of},
    };
    for (size_t i = 0; i < COUNT_OF(sides); i++) {
        const char *refusal = check_units(check, &sides[i], before, after);
        if (refusal != NULL)
            return refusal;
    }
    if (before != NULL && !after->on_demand &&
        (after->read_units < before->read_units || after->write_units < before->write_units))
        return spend_decrease(check, after->details);
    return NULL;
}

const char *quotas_admit(const struct quota_check *check, const Pb__Table *before, Pb__Table *after)
{
    if (!setting_is(check->settings->limits, "aws"))
        return NULL;
    const char *refusal = admit_throughput(check, before, after);
    for (size_t i = 0; i < after->n_global_indexes && refusal == NULL; i++) {
        const Pb__Index *index = after->global_indexes[i];
        const Pb__Index *was = before ? table_global_index_with_id(before, index->id) : NULL;
        refusal =
            admit_throughput(check, was ? internal_table_of_index(check->arena, before, was) : NULL,
                             internal_table_of_index(check->arena, after, index));
    }
    if (refusal != NULL)
        return refusal;
    if (before == NULL)
        return check_table_count(check, after);
    return after->on_demand && !before->on_demand ? spend_switch(check, after->details) : NULL;
}
