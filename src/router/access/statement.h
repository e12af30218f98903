/* A parsed policy. Private to policy_*.c. */
#pragma once

#include "policy.h"

#define USER_VARIABLE "${aws:username}"
#define ARN_HEAD_FIELDS 5 /* Up to the account. */

struct patterns {
    struct bytes *texts;
    size_t count;
    bool negated;
};

struct condition {
    enum condition_key key;
    struct patterns patterns;
    bool wildcards;
    bool for_all;
    bool if_absent;  /* Its result for a request that lacks the key. */
    bool tests_null; /* Then that is all that it looks at. */
};

struct principals {
    bool anyone;
    bool account; /* Denies all its keys. To allow it only leaves the matter to their policies. */
    struct patterns users;
};

struct policy_statement {
    bool denies;
    struct principals principals;
    struct patterns actions; /* In lower case, without "dynamodb:". */
    struct patterns resources;
    struct condition *conditions;
    size_t condition_count;
};

struct policy {
    struct policy_statement *statements;
    size_t count;
};

struct bytes policy_lower_case(struct arena *arena, struct bytes text);
/* `pattern` has only letters and wildcards. */
bool policy_matches_an_action(const char *pattern);
