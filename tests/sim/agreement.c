#include "agreement.h"

#include <inttypes.h>

#include "cluster.h"
#include "faults.h"
#include "replica_contents.h"
#include "stator/catalog/keys.h"
#include "stator/item/key.h"
#include "stator/metadata/metadata.h"

/* Two members may need copies in turn, of megabytes, at a rate as low as 64 KB a second. */
#define CONVERGE_MS_MAX 120000
#define RETRY_MS 300
#define MEMBERS 3

static const char *const lasting_tables[] = {"items", "counters", "plain", "indexed", "fed"};

static const Pb__Node *node_of(const Pb__FleetReply *fleet, uint64_t id)
{
    for (size_t i = 0; i < fleet->n_nodes; i++)
        if (fleet->nodes[i]->id == id)
            return fleet->nodes[i];
    return NULL;
}

static bool is_healed(const Pb__FleetReply *fleet, const Pb__Route *route)
{
    unsigned zones = 0;
    for (size_t i = 0; i < route->n_members; i++) {
        const Pb__RouteMember *member = route->members[i];
        const Pb__Node *node = node_of(fleet, member->node);
        if (node == NULL || !node->up || member->learner || member->log_only || !member->whole)
            return false;
        zones |= 1U << (node->az[0] - 'a') % MEMBERS;
    }
    for (size_t i = 0; i < route->n_strays; i++)
        if (node_of(fleet, route->strays[i]) != NULL && node_of(fleet, route->strays[i])->up)
            return false;
    return route->n_members == MEMBERS && zones == (1U << MEMBERS) - 1 && !route->retired;
}

static bool has_converged(struct inspector *inspector, const Pb__Route *route,
                          enum agreement agreement)
{
    struct comparison comparison = replica_contents_compare(inspector, route);
    if (comparison.result == COMPARED_DIFFERENT && agreement == AGREEMENT_AT_ONCE)
        world_fail(inspector->process->world,
                   "agreement: the replicas of %016" PRIx64 " differ at slot %" PRIu64,
                   route->partition, comparison.slot);
    return comparison.result == COMPARED_EQUAL && route->leader != 0;
}

/* Whether routes lead from the table's start to its end, however it is cut. */
static bool is_covered(const Pb__FleetReply *fleet, const char *table)
{
    struct buffer reached = {0};
    struct buffer end = {0};
    for (bool advanced = true; advanced;) {
        advanced = false;
        for (size_t i = 0; i < fleet->n_routes; i++) {
            const Pb__Route *route = fleet->routes[i];
            if (strcmp(route->table_name, table) != 0 || route->retired)
                continue;
            if (end.len == 0) {
                key_append_boundary(&reached, route->table, 0, 1);
                key_append_boundary(&end, route->table, 1, 1);
            }
            if (bytes_equal(bytes_of_pb(route->start), buffer_bytes(&reached))) {
                buffer_assign(&reached, bytes_of_pb(route->end));
                advanced = true;
            }
        }
    }
    bool covered = end.len > 0 && bytes_equal(buffer_bytes(&reached), buffer_bytes(&end));
    buffer_free(&reached);
    buffer_free(&end);
    return covered;
}

static bool is_held_by_the_living(const Pb__FleetReply *fleet, const Pb__Route *route)
{
    for (size_t i = 0; i < route->n_members; i++) {
        const Pb__Node *node = node_of(fleet, route->members[i]->node);
        if (route->members[i]->present && node != NULL && node->up)
            return true;
    }
    return false;
}

/* The part of the world that is checked. */
struct scope {
    size_t region;
    const char *const *tables; /* These must be there. */
    size_t table_count;
};

static const Pb__FleetReply *ask_for_fleet(struct inspector *inspector, size_t region)
{
    const struct process *daemon;
    do
        daemon = faults_pick(inspector->process->world, &metadata_daemon);
    while (cluster_region_of(daemon) != region);
    Pb__FleetRequest request = PB__FLEET_REQUEST__INIT;
    request.with_ended = request.leader_only = true;
    return inspector_ask(inspector, inspector_peer(inspector, daemon), RPC_FLEET, &request.base);
}

static bool all_have_converged(struct inspector *inspector, const Pb__FleetReply *fleet,
                               struct scope scope, enum agreement agreement)
{
    struct world *world = inspector->process->world;
    for (size_t i = 0; i < scope.table_count; i++)
        if (fleet->more || !is_covered(fleet, scope.tables[i]))
            return false;
    for (size_t i = 0; i < fleet->n_nodes; i++)
        rpc_learn_address(inspector->rpc, fleet->nodes[i]->id, fleet->nodes[i]->address);
    /* All must be in place before any is read: reading takes far longer. */
    for (size_t i = 0; i < (agreement == AGREEMENT_NONE ? 1 : 2) * fleet->n_routes; i++) {
        const Pb__Route *route = fleet->routes[i % fleet->n_routes];
        if (route->removed || !is_held_by_the_living(fleet, route))
            continue;
        if (i < fleet->n_routes ? !is_healed(fleet, route)
                                : !has_converged(inspector, route, agreement)) {
            world_note(world, "%016" PRIx64 " of %s has not %s", route->partition,
                       route->table_name, i < fleet->n_routes ? "healed" : "converged");
            return false;
        }
    }
    return true;
}

static const Pb__FleetReply *check(struct inspector *inspector, struct scope scope,
                                   enum agreement agreement)
{
    struct world *world = inspector->process->world;
    uint64_t deadline_us = world->now_us + CONVERGE_MS_MAX * US_PER_MS;
    for (;;) {
        const Pb__FleetReply *fleet = ask_for_fleet(inspector, scope.region);
        if (fleet != NULL && all_have_converged(inspector, fleet, scope, agreement))
            return fleet;
        if (world->now_us > deadline_us)
            world_fail(world, "progress: the fleet has not healed, long after the last fault");
        arena_reset(&inspector->arena);
        world_run(world, RETRY_MS, NULL, NULL);
    }
}

void agreement_check(struct process *process, enum agreement agreement)
{
    struct inspector inspector = inspector_start(process);
    check(&inspector, (struct scope){0, lasting_tables, COUNT_OF(lasting_tables)}, agreement);
    inspector_free(&inspector);
}

const Pb__FleetReply *agreement_check_region(struct inspector *inspector, size_t region,
                                             const char *table, enum agreement agreement)
{
    return check(inspector, (struct scope){region, &table, 1}, agreement);
}
