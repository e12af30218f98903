/* What workloads have in common. */
#pragma once

#include "client.h"

/* A table's definition, with the string keys p and s. */
#define ON_DEMAND_WITH_SORT_KEY(more_attributes)                                             \
    "'BillingMode':'PAY_PER_REQUEST','KeySchema':[{'AttributeName':'p','KeyType':'HASH'},"   \
    "{'AttributeName':'s','KeyType':'RANGE'}],'AttributeDefinitions':[{'AttributeName':'p'," \
    "'AttributeType':'S'},{'AttributeName':'s','AttributeType':'S'}" more_attributes "]"
/* Likewise, with the number key p, which offered loads use. */
#define NUMBER_KEY                                          \
    "'KeySchema':[{'AttributeName':'p','KeyType':'HASH'}]," \
    "'AttributeDefinitions':[{'AttributeName':'p','AttributeType':'N'}]"
#define PROVISIONED_AT(reads, writes)                                  \
    NUMBER_KEY ",'ProvisionedThroughput':{'ReadCapacityUnits':" #reads \
               ",'WriteCapacityUnits':" #writes "}"
#define STREAM_ON \
    ",'StreamSpecification':{'StreamEnabled':true,'StreamViewType':'NEW_AND_OLD_IMAGES'}"

/* Returns once the table serves. `definition` is the rest of the request's members. */
void workload_create_table(struct process *process, const char *name, const char *definition);
/* Whether to make the next request a PartiQL statement. */
bool workload_prefers_statement(struct world *world);
/* Fails the run on an error that no fault excuses. */
void workload_check_error(const struct world *world, const struct call_outcome *outcome);
/* A reply's `member`, or the item that a statement returned. NULL if there is none. */
const struct json *workload_item_in(const struct json *body, const char *member);
/* The number that an attribute value's text starts with, be it an N or an S. 0 if it is NULL. */
uint64_t workload_number(const struct json *value);
/* Sets `cursor` to the members that ask for the page after this one; empty after the last. */
void workload_keep_cursor(struct buffer *cursor, const struct json *page);
