"""A storage node comes back after missing writes, or with a damaged disk."""

import signal

from harness.client import create_table, get, put
from harness.cluster import wait_for
from harness.fleet import ONE_PARTITION, node_id
from harness.load import Load

COPY_DONE = "the copy is complete"


def fill(cluster, count, size):
    items = {f"bulk-{i}": f"{i:08}" * (size // 8) for i in range(count)}
    for key, value in items.items():
        put(cluster.db, "items", key, value)
    return items


def check_node_holds(cluster, node, items):
    """Reads a table of one partition in such a way that only `node` can answer."""
    first, second = (name for name in cluster.names("storage") if name != node)
    cluster.kill(first)
    # No write commits without `node` now, and it accepts in order.
    with Load(cluster.db, "items"):
        pass
    leads = cluster.leaders("items") == [node]
    if not leads:
        cluster.kill(second)
    assert {key: get(cluster.db, "items", key, consistent=leads) for key in items} == items


def test_a_replica_catches_up_from_the_log(start_cluster):
    cluster = start_cluster("--limits=hardware", stale_read_ms=3600000)
    create_table(cluster.db, "items", units=ONE_PARTITION)
    fill(cluster, 32, 8)
    cluster.kill("storage-a1")
    items = fill(cluster, 100, 1024)
    cluster.revive("storage-a1")
    check_node_holds(cluster, "storage-a1", items)
    assert COPY_DONE not in cluster.log("storage-a1")


def test_a_replica_too_far_behind_takes_a_copy(start_cluster):
    cluster = start_cluster(
        "--limits=hardware",
        checkpoint_kb=32,
        wal_segment_kb=64,
        wal_keep_kb=64,
        stale_read_ms=3600000,
    )
    create_table(cluster.db, "items", units=ONE_PARTITION)
    items = {f"deleted-{i}": None for i in range(16)}
    for key in items:
        put(cluster.db, "items", key, "a copy must erase this")
    cluster.kill("storage-a1")
    for key in items:
        cluster.db.delete_item(TableName="items", Key={"pk": {"S": key}})
    items |= fill(cluster, 200, 8192)
    # The load's own partitions are copied too, and sooner.
    (partition,) = cluster.partitions("items")
    with Load(cluster.db, create_table(cluster.db)):
        cluster.revive("storage-a1")
        wait_for(lambda: f"{partition['id']}: {COPY_DONE}" in cluster.log("storage-a1"), "a copy")
    check_node_holds(cluster, "storage-a1", items)


def test_a_damaged_wal_is_set_aside(start_cluster):
    cluster = start_cluster()
    create_table(cluster.db, "items")
    items = fill(cluster, 32, 1024)
    old_id = node_id(cluster, "storage-b1")
    cluster.kill("storage-b1", number=signal.SIGTERM)
    folder = cluster.folder / "storage-b1"
    segment = min(folder.glob("data/wal/*.wal"))
    damaged = bytearray(segment.read_bytes())
    damaged[20] ^= 0xFF
    segment.write_bytes(damaged)

    cluster.revive("storage-b1")
    (aside,) = folder.glob("damaged-*")
    assert (aside / "wal" / segment.name).read_bytes() == damaged
    assert old_id not in [node["id"] for node in cluster.nodes()]
    assert {key: get(cluster.db, "items", key) for key in items} == items
