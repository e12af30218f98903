/* Two accounts with tables of the same names. An operator makes and revokes keys, while clients use
 * every key that there has ever been, at every router. It checks that
 *
 *   - no key reads or reaches another account's items, or a table whose policy denies it;
 *   - a router that has seen a key come and go never takes it again, and never forgets a live one;
 *   - the router that answers a revocation refuses the key from then on;
 *   - in calm, every router follows a creation or a revocation within five seconds. */
#pragma once

#include "client.h"

struct tenant_workload;

struct tenant_workload *tenant_workload_start(struct process *clients);
/* Calm begins when the operator is next served, and ends at once. */
void tenant_workload_expect_calm(struct tenant_workload *workload, bool calm);
/* Returns once the operator has made that many more changes, as fast as it can. */
void tenant_workload_churn(struct tenant_workload *workload, size_t changes);
/* Creates a table that its policy closes to all keys, while the clients try to get in. */
void tenant_workload_create_guarded(struct tenant_workload *workload);
/* How many of the clients' requests have succeeded. */
uint64_t tenant_workload_served(const struct tenant_workload *workload);
/* Prints what it checked, and frees it. */
void tenant_workload_finish(struct tenant_workload *workload);
