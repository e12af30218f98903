"""Partitions split as they grow, and clients with retries off notice nothing."""

import random

import pytest
from harness.client import create_table, definition
from harness.cluster import wait_for
from harness.fleet import ONE_PARTITION, fill, item, read_all, scan, settled
from harness.items import put_all
from harness.load import KEYS, Load
from harness.tables import describe

SPLIT_KB = 64


@pytest.fixture(scope="module")
def cluster(start_module_cluster):
    return start_module_cluster("--limits=hardware", split_size_kb=SPLIT_KB)


def wait_for_partitions(cluster, table, count):
    wait_for(lambda: len(cluster.partitions(table)) >= count, f"{count} partitions")


def wait_for_item_count(db, table, count):
    wait_for(lambda: describe(db, table)["ItemCount"] == count, f"an ItemCount of {count}")


def logs(cluster):
    return "".join(cluster.log(name) for name in cluster.names("storage"))


def query(db, table, collection, **request):
    return read_all(
        db,
        "query",
        TableName=table,
        KeyConditionExpression="pk = :pk",
        ExpressionAttributeValues={":pk": {"S": collection}},
        **request,
    )


def test_splits_under_load_lose_nothing_and_count_exactly(cluster):
    table = create_table(cluster.db, units=ONE_PARTITION)
    with Load(cluster.db, table) as load:
        cold = fill(cluster.db, table, 8 * SPLIT_KB)
        wait_for_partitions(cluster, table, 8)
        load.progress()
    assert scan(cluster.db, table) == cold
    wait_for_item_count(cluster.db, table, len(cold) + len(KEYS))
    settled(cluster, table)


def test_a_query_crosses_splits_inside_its_collection(cluster):
    table = create_table(cluster.db, types="SS", units=ONE_PARTITION)
    items = [item(1000, pk="only", sk=f"{i:04}") for i in range(4 * SPLIT_KB)]
    put_all(cluster.db, table, random.Random(1).sample(items, len(items)))
    wait_for_partitions(cluster, table, 4)
    for paging in [{}, {"Limit": 7}, {"Limit": 1}]:
        assert query(cluster.db, table, "only", **paging) == items
        assert query(cluster.db, table, "only", ScanIndexForward=False, **paging) == items[::-1]
    wait_for_item_count(cluster.db, table, len(items))


def test_a_table_with_a_local_index_splits_only_between_collections(cluster):
    table = definition("indexed", types="SS", units=ONE_PARTITION)
    table["AttributeDefinitions"].append({"AttributeName": "rank", "AttributeType": "S"})
    keys = [table["KeySchema"][0], {"AttributeName": "rank", "KeyType": "RANGE"}]
    index = {"IndexName": "ranked", "KeySchema": keys, "Projection": {"ProjectionType": "ALL"}}
    cluster.db.create_table(**table, LocalSecondaryIndexes=[index])
    collections = {
        name: [item(1000, pk=name, sk=f"{i:03}", rank=f"{999 - i}") for i in range(2 * SPLIT_KB)]
        for name in ["one", "two", "three"]
    }
    # All grow together, so no partition is ever left with one collection before another arrives.
    mixed = [one for row in zip(*collections.values(), strict=True) for one in row]
    put_all(cluster.db, "indexed", mixed)

    def all_have_declined():
        partitions, text = cluster.partitions("indexed"), logs(cluster)
        declined = [p for p in partitions if f"{p['id']} cannot split" in text]
        return len(declined) == len(partitions) == len(collections)

    wait_for(all_have_declined, "a partition for each collection, too large but whole")
    for name, items in collections.items():
        assert query(cluster.db, "indexed", name) == items
        assert query(cluster.db, "indexed", name, IndexName="ranked") == items[::-1]
    wait_for_item_count(cluster.db, "indexed", len(mixed))


def test_a_partition_splits_and_fails_over_without_the_control_plane(start_cluster):
    cluster = start_cluster("--limits=hardware", split_size_kb=SPLIT_KB)
    table = create_table(cluster.db, units=ONE_PARTITION)
    control = cluster.names("metadata") + cluster.names("autoadmin")
    with Load(cluster.db, table) as load:
        [leader] = cluster.leaders(table)
        cluster.kill(*control)
        cold = fill(cluster.db, table, 4 * SPLIT_KB)
        wait_for(lambda: logs(cluster).count("splitting into") >= 3, "three splits")
        load.progress()
        cluster.kill(leader)
        load.progress()
        assert scan(cluster.db, table) == cold
    cluster.revive(*control, leader)
    wait_for_partitions(cluster, table, 4)
    wait_for_item_count(cluster.db, table, len(cold) + len(KEYS))
