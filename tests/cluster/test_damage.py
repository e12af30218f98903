"""Bytes of one node's store.mdb change behind its back."""

import signal

import pytest
from harness.client import create_table
from harness.cluster import has_exited, wait_for
from harness.fleet import ONE_PARTITION, item, node_id, read_all, settled, store_of
from harness.items import put_all

# The router is in this node's zone, so eventual reads come to it first.
VICTIM = "storage-a1"
KEY, VALUE = "100-key-to-find-on-disk", "a-value-to-find-on-disk"
BAD_READ = "a checksum failed"
MARKED = {"pk": {"S": "marked"}, "sk": {"S": KEY}, "v": {"S": VALUE}}
# Recovery reads the keys beside its own records, so the marked one lies well inside the table.
ITEMS = [item(1000, pk="marked", sk=f"{i:03}") for i in range(300)]
ITEMS[100] = MARKED


@pytest.fixture
def damaged_cluster(start_cluster):
    def start(text, **settings):
        cluster = start_cluster("--limits=hardware", checkpoint_kb=16, **settings)
        create_table(cluster.db, "items", types="SS", units=ONE_PARTITION)
        put_all(cluster.db, "items", ITEMS)
        store = store_of(cluster, VICTIM)
        # Once a later item is there, the marked one has left the log and the write buffer.
        wait_for(lambda: ITEMS[200]["v"]["S"].encode() in store.read_bytes(), "a checkpoint")
        cluster.kill(VICTIM, number=signal.SIGTERM)
        store.write_bytes(store.read_bytes().replace(text.encode(), text.upper().encode()))
        cluster.revive(VICTIM)
        return cluster

    return start


def check_reads(cluster):
    key = {name: MARKED[name] for name in ("pk", "sk")}
    for consistent in (False, True):
        reply = cluster.db.get_item(TableName="items", Key=key, ConsistentRead=consistent)
        assert reply["Item"] == MARKED


def check_mended(cluster, text):
    assert text.encode() in store_of(cluster, VICTIM).read_bytes()
    complaints = cluster.log(VICTIM).count(BAD_READ)
    check_reads(cluster)
    assert read_all(cluster.db, "scan", TableName="items") == ITEMS
    assert cluster.log(VICTIM).count(BAD_READ) == complaints


def wait_for_repair(cluster):
    def is_repaired():
        return "the copy is complete" in cluster.log(VICTIM).partition(BAD_READ)[2]

    wait_for(is_repaired, "the repair")


def test_a_damaged_item_is_never_served_and_is_repaired(damaged_cluster):
    cluster = damaged_cluster(VALUE)
    identity = node_id(cluster, VICTIM)
    wait_for(lambda: check_reads(cluster) or BAD_READ in cluster.log(VICTIM), "a bad read")
    check_reads(cluster)
    wait_for_repair(cluster)
    assert node_id(cluster, VICTIM) == identity
    check_mended(cluster, VALUE)


def test_the_scrub_finds_damage_that_nobody_reads(damaged_cluster):
    cluster = damaged_cluster(VALUE, scrub_every_s=1)
    wait_for_repair(cluster)
    check_mended(cluster, VALUE)


def test_a_damaged_key_gets_the_node_replaced(damaged_cluster):
    cluster = damaged_cluster(KEY)
    identity, pid = node_id(cluster, VICTIM), cluster.pids()[VICTIM]
    wait_for(lambda: check_reads(cluster) or has_exited(pid), "the node to stop")
    assert "reading the index of its data failed" in cluster.log(VICTIM)
    cluster.revive(VICTIM)
    assert node_id(cluster, VICTIM) != identity
    assert len(list((cluster.folder / VICTIM).glob("damaged-*/store.mdb"))) == 1
    assert VICTIM in settled(cluster, "items")[0]
    check_mended(cluster, KEY)
