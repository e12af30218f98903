#include "table_damage.h"

#include "agreement.h"
#include "cluster.h"
#include "damage.h"
#include "stator/base/invariant.h"
#include "stator/catalog/internal_tables.h"

static struct process *process_of(struct world *world, const Pb__FleetReply *fleet, uint64_t node)
{
    for (size_t i = 0; i < fleet->n_nodes; i++)
        for (struct process *daemon = world->processes; daemon->type != NULL; daemon++)
            if (fleet->nodes[i]->id == node && strcmp(fleet->nodes[i]->host, daemon->name) == 0)
                return daemon;
    world_fail(world, "healing: a partition has a member that is no daemon");
}

/* Half the time only the table's own partitions are drawn from, since a stream's may outnumber
 * them by far. Likewise the leader is favoured, which has the work in hand. */
static void aim(struct table_damage *damage, enum agreement agreement)
{
    struct world *world = damage->clients->world;
    struct inspector inspector = inspector_start(damage->clients);
    const Pb__FleetReply *fleet =
        agreement_check_region(&inspector, damage->region, damage->table, agreement);
    bool own = world_one_in(world, 2);
    const Pb__Route *chosen = NULL;
    for (size_t i = 0, seen = 0; i < fleet->n_routes; i++) {
        const Pb__Route *route = fleet->routes[i];
        bool fits = own ? strcmp(route->table_name, damage->table) == 0
                        : table_name_belongs_to(route->table_name, damage->table);
        if (fits && !route->removed && !route->retired && world_one_in(world, ++seen))
            chosen = route;
    }
    INVARIANT(chosen != NULL); /* The check has seen the table. */
    uint64_t node = chosen->leader != 0 && world_one_in(world, 2)
                        ? chosen->leader
                        : chosen->members[world_between(world, 0, chosen->n_members - 1)]->node;
    damage->victim = process_of(world, fleet, node);
    damage->table_id = chosen->table;
    world_note(world, "aiming at %s on %s", chosen->table_name, damage->victim->name);
    inspector_free(&inspector);
}

static void check(const struct table_damage *damage, enum agreement agreement)
{
    struct inspector inspector = inspector_start(damage->clients);
    agreement_check_region(&inspector, damage->region, damage->table, agreement);
    inspector_free(&inspector);
}

void table_damage_aim(struct table_damage *damage)
{
    aim(damage, AGREEMENT_NONE);
}

void table_damage_lose_a_disk(const struct table_damage *damage)
{
    damage_lose_a_disk(damage->victim);
    damage->coverage->lost_disks++;
}

void table_damage_rot(const struct table_damage *damage)
{
    if (!world_one_in(damage->clients->world, 3) &&
        damage_rot_an_item(damage->clients, damage->victim, damage->table_id)) {
        damage->coverage->rotten_items++;
    } else {
        damage_rot_a_wal(damage->victim);
        damage->coverage->rotten_wals++;
    }
}

void table_damage_remove_an_item(struct table_damage *damage)
{
    if (!cluster_is_static(damage->clients->world, damage->region))
        return;
    aim(damage, AGREEMENT_AT_ONCE);
    damage->coverage->removed_items +=
        damage_remove_an_item(damage->clients, damage->victim, damage->table_id);
    check(damage, AGREEMENT_IN_TIME);
}

void table_damage_check_healed(const struct table_damage *damage)
{
    check(damage, AGREEMENT_AT_ONCE);
}

void damage_coverage_print(const char *subject, const struct damage_coverage *coverage)
{
    printf("%s checked through %zu lost disks, %zu rotten WALs, %zu rotten items, "
           "%zu removed items, %zu repairs\n",
           subject, coverage->lost_disks, coverage->rotten_wals, coverage->rotten_items,
           coverage->removed_items, coverage->repairs);
}
