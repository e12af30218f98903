/* One row for each operation, and one for each of its fields. */
#include "request.h"

#define PREFIX "DynamoDB_20120810."

/* clang-format off */
#define TABLE_NAME {"TableName", JSON_STRING, .required = true, .is_table_name = true}
#define ATTRIBUTE_NAME {"AttributeName", JSON_STRING, .required = true, .min = 1, .max = 255}
#define RETURN_CAPACITY {"ReturnConsumedCapacity", JSON_STRING, .choices = "INDEXES, TOTAL, NONE"}
#define NOT_YET(name) {name, .unsupported = true}
#define WRITE_OPTIONS \
    RETURN_CAPACITY, \
    {"ReturnValues", JSON_STRING, .choices = "ALL_NEW, UPDATED_OLD, ALL_OLD, NONE, UPDATED_NEW"}, \
    {"ReturnItemCollectionMetrics", JSON_STRING, .choices = "SIZE, NONE"}, \
    NOT_YET("ConditionExpression"), \
    NOT_YET("Expected"), \
    NOT_YET("ConditionalOperator"), \
    NOT_YET("ExpressionAttributeNames"), \
    NOT_YET("ExpressionAttributeValues"), \
    NOT_YET("ReturnValuesOnConditionCheckFailure")

static const struct field attribute_definition[] = {
    ATTRIBUTE_NAME,
    {"AttributeType", JSON_STRING, .required = true, .choices = "B, N, S"},
    {0},
};

static const struct field key_element[] = {
    ATTRIBUTE_NAME,
    {"KeyType", JSON_STRING, .required = true, .choices = "HASH, RANGE"},
    {0},
};

static const struct field throughput[] = {
    {"ReadCapacityUnits", JSON_NUMBER, .required = true, .min = 1},
    {"WriteCapacityUnits", JSON_NUMBER, .required = true, .min = 1},
    {0},
};

static const struct field create_table[] = {
    TABLE_NAME,
    {"AttributeDefinitions", JSON_ARRAY, .required = true, .members = attribute_definition},
    {"KeySchema", JSON_ARRAY, .required = true, .min = 1, .max = 2, .members = key_element},
    {"BillingMode", JSON_STRING, .choices = "PROVISIONED, PAY_PER_REQUEST"},
    {"ProvisionedThroughput", JSON_OBJECT, .members = throughput},
    NOT_YET("LocalSecondaryIndexes"),
    NOT_YET("GlobalSecondaryIndexes"),
    NOT_YET("VectorIndexes"),
    NOT_YET("StreamSpecification"),
    NOT_YET("SSESpecification"),
    NOT_YET("Tags"),
    NOT_YET("TableClass"),
    NOT_YET("DeletionProtectionEnabled"),
    NOT_YET("WarmThroughput"),
    NOT_YET("OnDemandThroughput"),
    NOT_YET("ResourcePolicy"),
    NOT_YET("GlobalTableSourceArn"),
    NOT_YET("GlobalTableSettingsReplicationMode"),
    {0},
};

static const struct field table_name_only[] = {TABLE_NAME, {0}};

static const struct field list_tables[] = {
    {"ExclusiveStartTableName", JSON_STRING, .is_table_name = true},
    {"Limit", JSON_NUMBER, .min = 1, .max = 100},
    {0},
};

static const struct field get_item[] = {
    TABLE_NAME,
    {"Key", JSON_OBJECT, .required = true},
    {"ConsistentRead", JSON_BOOL, .required = false},
    RETURN_CAPACITY,
    NOT_YET("ProjectionExpression"),
    NOT_YET("AttributesToGet"),
    NOT_YET("ExpressionAttributeNames"),
    {0},
};

static const struct field put_item[] = {TABLE_NAME, {"Item", JSON_OBJECT, .required = true}, WRITE_OPTIONS, {0}};
static const struct field delete_item[] = {TABLE_NAME, {"Key", JSON_OBJECT, .required = true}, WRITE_OPTIONS, {0}};
static const struct field no_fields[] = {{0}};
/* clang-format on */

static const struct operation operations[] = {
    {PREFIX "GetItem", get_item, get_item_start},
    {PREFIX "PutItem", put_item, put_item_start},
    {PREFIX "DeleteItem", delete_item, delete_item_start},
    {PREFIX "CreateTable", create_table, create_table_start},
    {PREFIX "DescribeTable", table_name_only, describe_table_start},
    {PREFIX "DeleteTable", table_name_only, delete_table_start},
    {PREFIX "ListTables", list_tables, list_tables_start},
    {"Stator.Status", no_fields, status_start},
};

const struct operation *operation_find(struct bytes target)
{
    for (size_t i = 0; i < COUNT_OF(operations); i++)
        if (bytes_is(target, operations[i].target))
            return &operations[i];
    return NULL;
}
