#include "capacity.h"

#include <inttypes.h>

#include "description.h"
#include "refusal.h"
#include "stator/catalog/internal_tables.h"
#include "stator/catalog/table.h"

#define NO_MAXIMUM (-1) /* In UpdateTable only. */

/* Reads and writes follow the same rules, each with its own fields. */
struct direction {
    const char *provisioned_field, *maximum_field, *warm_field;
    uint64_t on_demand_warm;
    uint64_t *provisioned, *maximum, *warm;
};

static struct direction reads_of(Pb__Table *table)
{
    return (struct direction){"ReadCapacityUnits",
                              "MaxReadRequestUnits",
                              "ReadUnitsPerSecond",
                              ON_DEMAND_WARM_READ_UNITS,
                              &table->read_units,
                              &table->read_units_max,
                              &table->details->warm_read_units};
}

static struct direction writes_of(Pb__Table *table)
{
    return (struct direction){"WriteCapacityUnits",
                              "MaxWriteRequestUnits",
                              "WriteUnitsPerSecond",
                              ON_DEMAND_WARM_WRITE_UNITS,
                              &table->write_units,
                              &table->write_units_max,
                              &table->details->warm_write_units};
}

static int64_t units_of(const struct json *number)
{
    return (int64_t)MAX(MIN(number->number, (double)UINT32_MAX), (double)INT32_MIN);
}

/* What a request asks for, for a table or for one of its global indexes. */
struct wish {
    struct arena *arena;
    const struct json *json;
    const char *subject; /* As messages name it. */
    bool exists;
};

static struct failure set_maximum(const struct wish *wish, const Pb__Table *table,
                                  struct direction way)
{
    const struct json *wanted =
        json_member(json_member(wish->json, "OnDemandThroughput"), way.maximum_field);
    if (!table->on_demand)
        *way.maximum = 0;
    if (wanted == NULL)
        return NO_FAILURE;
    if (!table->on_demand)
        return REFUSAL(wish->arena,
                       INVALID_PARAMETER "%s for OnDemandThroughput cannot be specified when the "
                                         "table BillingMode is PROVISIONED",
                       way.maximum_field);
    int64_t units = units_of(wanted);
    bool removes = wish->exists && units == NO_MAXIMUM;
    if (units < 1 && !removes)
        return REFUSAL(wish->arena,
                       INVALID_PARAMETER
                       "Requested %s for OnDemandThroughput for %s is outside of valid range",
                       way.maximum_field, wish->subject);
    *way.maximum = removes ? 0 : (uint64_t)units;
    return NO_FAILURE;
}

/* Warm throughput is the most that the table has been made ready for, so it never falls. */
static struct failure set_warm(const struct wish *wish, const Pb__Table *table,
                               struct direction way)
{
    const struct json *wanted =
        json_member(json_member(wish->json, "WarmThroughput"), way.warm_field);
    uint64_t needed = table->on_demand ? way.on_demand_warm : *way.provisioned;
    uint64_t least = MAX(needed, *way.warm);
    if (wanted == NULL || units_of(wanted) >= (int64_t)least) {
        *way.warm = wanted ? (uint64_t)units_of(wanted) : least;
        return NO_FAILURE;
    }
    const char *floor = table->on_demand ? "initial throughput for OnDemand"
                                         : arena_printf(wish->arena, "%s of ProvisionedThroughput",
                                                        way.provisioned_field);
    if (*way.warm >= needed)
        floor = "current WarmThroughput, decreasing WarmThroughput is not supported";
    return REFUSAL(wish->arena,
                   INVALID_PARAMETER "Requested %s for WarmThroughput for %s is lower than %s",
                   way.warm_field, wish->subject, floor);
}

static struct failure set_direction(const struct wish *wish, const Pb__Table *table,
                                    struct direction way)
{
    const struct json *provision = json_member(wish->json, "ProvisionedThroughput");
    if (provision != NULL)
        *way.provisioned = (uint64_t)units_of(json_member(provision, way.provisioned_field));
    else if (table->on_demand)
        *way.provisioned = 0;
    struct failure failure = set_maximum(wish, table, way);
    return failure.error ? failure : set_warm(wish, table, way);
}

static struct failure check_has_either(const struct wish *wish, const char *name, const char *read,
                                       const char *write)
{
    const struct json *given = json_member(wish->json, name);
    if (given == NULL || json_member(given, read) != NULL || json_member(given, write) != NULL)
        return NO_FAILURE;
    return REFUSAL(wish->arena, INVALID_PARAMETER "%s must have at least one of %s and %s", name,
                   read, write);
}

static uint64_t partitions_needed(const Pb__Table *table)
{
    uint64_t as_reads =
        table->read_units + table->write_units * (PARTITION_READ_UNITS / PARTITION_WRITE_UNITS);
    return MAX(howmany(MAX(as_reads, table->details->warm_read_units), PARTITION_READ_UNITS),
               howmany(table->details->warm_write_units, PARTITION_WRITE_UNITS));
}

static struct failure set_capacity(const struct wish *wish, Pb__Table *table)
{
    if (table->on_demand && json_member(wish->json, "ProvisionedThroughput") != NULL)
        return REFUSAL(wish->arena,
                       INVALID_PARAMETER "Neither ReadCapacityUnits nor WriteCapacityUnits can be "
                                         "specified when BillingMode is PAY_PER_REQUEST");
    struct direction reads = reads_of(table);
    struct direction writes = writes_of(table);
    const struct failure failures[] = {
        check_has_either(wish, "OnDemandThroughput", reads.maximum_field, writes.maximum_field),
        check_has_either(wish, "WarmThroughput", reads.warm_field, writes.warm_field),
        set_direction(wish, table, reads),
        set_direction(wish, table, writes),
    };
    for (size_t i = 0; i < COUNT_OF(failures); i++)
        if (failures[i].error)
            return failures[i];
    if (partitions_needed(table) <= TABLE_PARTITIONS_MAX)
        return NO_FAILURE;
    return FAILURE(API_LIMIT_EXCEEDED,
                   arena_printf(wish->arena,
                                "This throughput needs more than the %d partitions that a table "
                                "may be given at once",
                                TABLE_PARTITIONS_MAX));
}

static struct failure set_table_capacity(struct request *request, Pb__Table *table)
{
    struct bytes mode = json_text(request->input, "BillingMode");
    if (mode.len > 0)
        table->on_demand = bytes_is(mode, "PAY_PER_REQUEST");
    struct wish wish = {&request->arena, request->input, "table", table->id != 0};
    return set_capacity(&wish, table);
}

struct failure capacity_create(struct request *request, Pb__Table *table)
{
    if (json_member(request->input, "ProvisionedThroughput") == NULL &&
        !bytes_is(json_text(request->input, "BillingMode"), "PAY_PER_REQUEST"))
        return REFUSAL(&request->arena,
                       INVALID_PARAMETER "ReadCapacityUnits and WriteCapacityUnits must both be "
                                         "specified when BillingMode is PROVISIONED");
    struct failure failure = set_table_capacity(request, table);
    table->partition_count = (uint32_t)partitions_needed(table);
    table->details->on_demand_since_ms = table->on_demand ? table->created_ms : 0;
    return failure;
}

static uint32_t decreases_today(const Pb__TableDetails *details, uint64_t now_ms)
{
    return details->decreased_ms / DAY_MS == now_ms / DAY_MS ? details->decreases : 0;
}

static void note_history(const Pb__Table *before, Pb__Table *table, uint64_t now_ms)
{
    Pb__TableDetails *details = table->details;
    if (table->on_demand && !before->on_demand)
        details->on_demand_since_ms = now_ms;
    if (table->on_demand || before->on_demand)
        return;
    if (table->read_units > before->read_units || table->write_units > before->write_units)
        details->increased_ms = now_ms;
    if (table->read_units < before->read_units || table->write_units < before->write_units) {
        details->decreases = decreases_today(details, now_ms) + 1;
        details->decreased_ms = now_ms;
    }
}

/* `table` has been given what was wished, and was `before`. Raises its version if need be. */
static struct failure finish_update(struct request *request, const struct json *wished,
                                    const Pb__Table *before, Pb__Table *table)
{
    const char *kind = table_is_internal(table) ? "index" : "table";
    bool same_provision =
        table->read_units == before->read_units && table->write_units == before->write_units;
    if (json_member(wished, "ProvisionedThroughput") != NULL && same_provision)
        return REFUSAL(&request->arena,
                       "The provisioned throughput for the %s will not change. The requested "
                       "value equals the current value. Current ReadCapacityUnits provisioned for "
                       "the %s: %" PRIu64 ". Requested ReadCapacityUnits: %" PRIu64
                       ". Current WriteCapacityUnits provisioned for the %s: %" PRIu64
                       ". Requested WriteCapacityUnits: %" PRIu64 ".",
                       kind, kind, before->read_units, table->read_units, kind, before->write_units,
                       table->write_units);
    note_history(before, table, io_wall_ms(request->router->io));
    table->partition_count = MAX(before->partition_count, (uint32_t)partitions_needed(table));
    if (!same_provision || table->partition_count != before->partition_count ||
        table->read_units_max != before->read_units_max ||
        table->write_units_max != before->write_units_max)
        table->version++;
    return NO_FAILURE;
}

struct failure capacity_update(struct request *request, Pb__Table *table)
{
    if (json_member(request->input, "ProvisionedThroughput") == NULL &&
        bytes_is(json_text(request->input, "BillingMode"), "PROVISIONED"))
        return REFUSAL(&request->arena, INVALID_PARAMETER
                       "ProvisionedThroughput must be specified when BillingMode is PROVISIONED");
    const Pb__Table before = *table;
    struct failure failure = set_table_capacity(request, table);
    return failure.error ? failure : finish_update(request, request->input, &before, table);
}

static struct failure check_index_provision(struct arena *arena, const struct json *wanted,
                                            const Pb__Table *table, const Pb__Index *index)
{
    bool provisions = json_member(wanted, "ProvisionedThroughput") != NULL;
    if (provisions && table->on_demand)
        return REFUSAL(arena,
                       INVALID_PARAMETER "ProvisionedThroughput should not be specified for index: "
                                         "%s when BillingMode is PAY_PER_REQUEST",
                       index->name);
    if (!provisions && !table->on_demand && index->read_units == 0)
        return REFUSAL(arena,
                       INVALID_PARAMETER "ProvisionedThroughput must be specified for index: %s",
                       index->name);
    return NO_FAILURE;
}

/* The rules are a table's, so they are applied to the index's internal table. */
struct failure capacity_set_index(struct request *request, const struct json *wanted,
                                  Pb__Table *table, Pb__Index *index)
{
    struct arena *arena = &request->arena;
    struct wish wish = {arena, wanted, arena_printf(arena, "index %s", index->name),
                        .exists = index->partition_count != 0};
    Pb__Table *internal = internal_table_of_index(arena, table, index);
    Pb__Table before = *internal;
    before.on_demand = index->read_units == 0;
    struct failure failure = check_index_provision(arena, wanted, table, index);
    if (!failure.error)
        failure = set_capacity(&wish, internal);
    if (!failure.error)
        failure = finish_update(request, wanted, &before, internal);
    index->read_units = internal->read_units;
    index->write_units = internal->write_units;
    index->read_units_max = internal->read_units_max;
    index->write_units_max = internal->write_units_max;
    index->partition_count = internal->partition_count;
    index->details = internal->details;
    table->version += internal->version - before.version;
    return failure;
}

void capacity_append_maxima(struct buffer *out, uint64_t reads, uint64_t writes)
{
    if (reads == 0 && writes == 0)
        return;
    buffer_append_string(out, ",\"OnDemandThroughput\":{");
    if (reads != 0)
        buffer_printf(out, "\"MaxReadRequestUnits\":%" PRIu64 "%s", reads, writes ? "," : "");
    if (writes != 0)
        buffer_printf(out, "\"MaxWriteRequestUnits\":%" PRIu64, writes);
    buffer_append_byte(out, '}');
}

void capacity_append(struct buffer *out, const Pb__Table *table, uint64_t now_ms)
{
    const Pb__TableDetails *details = table->details;
    buffer_printf(out,
                  ",\"ProvisionedThroughput\":{\"ReadCapacityUnits\":%" PRIu64
                  ",\"WriteCapacityUnits\":%" PRIu64 ",\"NumberOfDecreasesToday\":%" PRIu32,
                  table->read_units, table->write_units, decreases_today(details, now_ms));
    description_append_time(out, "LastIncreaseDateTime", details->increased_ms);
    description_append_time(out, "LastDecreaseDateTime", details->decreased_ms);
    buffer_printf(out,
                  "},\"WarmThroughput\":{\"ReadUnitsPerSecond\":%" PRIu64
                  ",\"WriteUnitsPerSecond\":%" PRIu64 ",\"Status\":\"ACTIVE\"}",
                  details->warm_read_units, details->warm_write_units);
    if (details->on_demand_since_ms != 0 && !table_is_internal(table)) {
        buffer_printf(out, ",\"BillingModeSummary\":{\"BillingMode\":\"%s\"",
                      table->on_demand ? "PAY_PER_REQUEST" : "PROVISIONED");
        description_append_time(out, "LastUpdateToPayPerRequestDateTime",
                                details->on_demand_since_ms);
        buffer_append_byte(out, '}');
    }
    capacity_append_maxima(out, table->read_units_max, table->write_units_max);
}
