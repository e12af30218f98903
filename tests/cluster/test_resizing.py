"""Nodes are added and drained, and tables give their space back."""

from harness.client import create_table
from harness.cluster import wait_for
from harness.fleet import ONE_PARTITION, fill, node_id, rosters, scan, settled, store_of
from harness.load import Load

TWELVE_PARTITIONS = (18000, 6000)


def add_storage(cluster, az):
    name = f"storage-{az}{len(cluster.names('storage', az)) + 1}"
    model = [
        a for a in cluster.commands[f"storage-{az}1"] if not a.startswith(("--dir", "--listen"))
    ]
    cluster.commands[name] = [*model, f"--dir={cluster.folder / name}"]
    cluster.revive(name)
    return name


def drain(cluster, name):
    return cluster.command("node", "drain", node_id(cluster, name))


def test_a_new_node_takes_its_share_and_then_all_of_a_drained_one(start_cluster):
    cluster = start_cluster("--limits=hardware")
    table = create_table(cluster.db, units=TWELVE_PARTITIONS)
    cold = fill(cluster.db, table, 500)
    old = "storage-a1"
    refusal = drain(cluster, old)
    assert refusal.returncode != 0
    assert "Zone a has no other storage node" in refusal.stderr

    with Load(cluster.db, table) as load:
        new = add_storage(cluster, "a")

        # Half of its zone's replicas and a quarter of the leaders, within balancing's margin.
        def has_its_share():
            held = sum(new in homes for homes in settled(cluster, table))
            return 5 <= held <= 7 and 2 <= cluster.leaders(table).count(new) <= 4

        wait_for(has_its_share, "the new node to take its share")
        load.progress()

        drained = drain(cluster, old)
        assert drained.returncode == 0, drained.stderr
        assert "replicas left" in drained.stdout
        assert drained.stdout.endswith("is empty, and can be switched off.\n")
        assert not any(old in roster for roster in rosters(cluster, table))
        # Had the drained node kept a vote, one more loss would leave no majority.
        cluster.kill(old, "storage-b1")
        load.progress()
    assert scan(cluster.db, table) == cold


def test_a_deleted_tables_space_is_reused(start_cluster):
    cluster = start_cluster("--limits=hardware", checkpoint_kb=256)
    count, size, rounds = 100, 40_000, 6
    for _ in range(rounds):
        table = create_table(cluster.db, units=ONE_PARTITION)
        fill(cluster.db, table, count, size)
        cluster.db.delete_table(TableName=table)
        wait_for(lambda gone=table: not cluster.partitions(gone), "the partition to go")
    for name in cluster.names("storage"):
        # Not its size, which includes a hole while a checkpoint is being written.
        used = store_of(cluster, name).stat().st_blocks * 512
        assert 0.5 < used / (count * size) < rounds / 2
