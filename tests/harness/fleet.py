"""Where a table's replicas are, and data whose survival a test can check."""

import itertools

from harness.cluster import wait_for
from harness.items import put_all

# Capacity that gives a new table one partition. Under `--limits=hardware` it throttles nothing.
ONE_PARTITION = (1, 1)


def rosters(cluster, table):
    """For each partition, the kind of replica by node name; a node that is down goes by its id."""
    status = cluster.status()
    names = {node["id"]: node["name"] for node in cluster.nodes(status)}
    return [
        {names.get(r["node"], r["node"]): r["kind"] for r in partition["replicas"]}
        for partition in status["partitions"]
        if partition["table"] == table
    ]


def settled(cluster, table):
    """Waits until each partition has just a full, living replica in each zone, and names them."""

    def is_whole(roster):
        zones = [az for az in "abc" for name in roster if name in cluster.names("storage", az)]
        return zones == list("abc") and list(roster.values()) == ["storage"] * 3

    def look():
        found = rosters(cluster, table)
        return all(map(is_whole, found)) and [sorted(roster) for roster in found]

    return wait_for(look, f"three full replicas of all of {table}")


def node_id(cluster, name):
    return wait_for(lambda: [n["id"] for n in cluster.nodes() if n["name"] == name], name)[0]


def store_of(cluster, name):
    return cluster.folder / name / "data" / "store.mdb"


def item(size, **keys):
    text = "/".join(keys.values()) + ";"
    value = "".join(itertools.islice(itertools.cycle(text), size))
    return {name: {"S": key} for name, key in keys.items()} | {"v": {"S": value}}


def fill(db, table, count, size=1000, prefix="cold"):
    items = [item(size, pk=f"{prefix}-{i:05}") for i in range(count)]
    put_all(db, table, items)
    return items


def read_all(db, operation, **request):
    pages = db.get_paginator(operation).paginate(**{"ConsistentRead": True} | request)
    return [one for page in pages for one in page["Items"]]


def scan(db, table, prefix="cold", **request):
    """What `fill` wrote, in its order."""
    items = read_all(db, "scan", TableName=table, **request)
    kept = [one for one in items if one["pk"]["S"].startswith(prefix)]
    return sorted(kept, key=lambda one: one["pk"]["S"])
