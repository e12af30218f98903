"""How many partitions a table gets, and where their replicas and leaders go."""

from collections import Counter

import pytest
from harness.client import create_table
from harness.cluster import wait_for


@pytest.fixture(scope="module")
def cluster(start_module_cluster):
    return start_module_cluster("--storage-per-az=2")


@pytest.fixture
def table(cluster, request):
    name = create_table(cluster.db, units=request.param)
    yield name
    cluster.db.delete_table(TableName=name)
    wait_for(lambda: not cluster.partitions(name), "the partitions to go")


@pytest.mark.parametrize(
    ("table", "count"),
    [(None, 4), ((1, 1), 1), ((1500, 500), 1), ((1501, 500), 2), ((9000, 4000), 7)],
    indirect=["table"],
)
def test_partitions_follow_capacity_with_a_replica_in_each_zone(cluster, table, count):
    zones = {node["id"]: node["az"] for node in cluster.nodes()}
    wait_for(lambda: len(cluster.partitions(table)) == count, f"{count} partitions")
    for partition in cluster.partitions(table):
        assert sorted(zones[replica["node"]] for replica in partition["replicas"]) == list("abc")
        assert {replica["kind"] for replica in partition["replicas"]} == {"storage"}
        assert partition["index"] is None


@pytest.mark.parametrize("table", [(18000, 6000)], indirect=True)
def test_leaders_are_spread_evenly(cluster, table):
    def is_even():
        leaders = Counter(cluster.leaders(table) + cluster.leaders("!ledger"))
        return sorted(leaders.values()) == [2, 2, 2, 2, 2, 3]

    wait_for(is_even, "the 13 leaders, the ledger's among them, to be spread")

    cluster.kill("storage-a1")
    assert "storage-a1" not in cluster.leaders(table)
    cluster.revive("storage-a1")
    wait_for(is_even, "leadership to move back")


@pytest.mark.parametrize("table", [None], indirect=True)
def test_status_shows_every_node_and_partition(cluster, table):
    roles = {"router": 1, "metadata": 3, "storage": 6, "autoadmin": 3}
    wait_for(lambda: Counter(n["role"] for n in cluster.nodes()) == roles, "every node")
    wait_for(lambda: len(cluster.partitions(table)) == 4, "every partition")
    text = cluster.command("status").stdout
    assert all(node["id"] in text for node in cluster.nodes())
    assert text.count(table) == 4
