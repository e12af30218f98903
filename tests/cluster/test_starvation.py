"""Storage nodes run out of file descriptors or of space, and recover."""

import os
import resource
import socket
import subprocess
from contextlib import closing
from pathlib import Path

import pytest
from harness.client import create_table, error_of, get, post, put
from harness.cluster import Cluster, flag, run, wait_for
from harness.metrics import total

VALUE = os.urandom(10_000).hex()


def test_a_storage_node_outlives_having_no_descriptors_at_all(start_cluster):
    cluster = start_cluster(
        "--limits=hardware", wal_segment_kb=64, checkpoint_kb=64, disk_stall_ms=500
    )
    table = create_table(cluster.db)
    wait_for(lambda: "storage-a1" in cluster.leaders(table), "every node to have its replicas")
    keys = [f"k{i}" for i in range(40)]
    # It will accept nobody, so the router and the other nodes must be connected to it already.
    for key in keys:
        put(cluster.db, table, key, "first")
    pid = cluster.pids()["storage-a1"]
    usual = resource.prlimit(pid, resource.RLIMIT_NOFILE)
    resource.prlimit(pid, resource.RLIMIT_NOFILE, (3, usual[1]))
    host, _, port = flag(cluster.commands["storage-a1"], "listen").partition(":")
    socket.create_connection((host, int(port))).close()
    for key in keys:
        put(cluster.db, table, key, key * 4000)
    wait_for(lambda: "turning connections away" in cluster.log("storage-a1"), "it to notice")
    resource.prlimit(pid, resource.RLIMIT_NOFILE, usual)
    cluster.kill("storage-b1")  # So the next write needs the node that was starved.
    put(cluster.db, table, "after", "v")
    assert all(get(cluster.db, table, key) == key * 4000 for key in keys)


def test_a_leader_that_can_accept_nobody_hands_over(start_cluster):
    cluster = start_cluster("--limits=hardware")
    table = create_table(cluster.db)
    keys = [f"k{i}" for i in range(20)]
    for key in keys:
        put(cluster.db, table, key, "first")
    starved = cluster.leaders(table)[0]
    pid = cluster.pids()[starved]
    usual = resource.prlimit(pid, resource.RLIMIT_NOFILE)
    resource.prlimit(pid, resource.RLIMIT_NOFILE, (3, usual[1]))
    newcomer = cluster.add_router()
    for key in keys:
        write = {"TableName": table, "Item": {"pk": {"S": key}, "v": {"S": "second"}}}
        wait_for(lambda write=write: post(newcomer, "PutItem", write)[0] == 200, "a write")
    assert "turning connections away" in cluster.log(starved)
    resource.prlimit(pid, resource.RLIMIT_NOFILE, usual)
    assert all(get(cluster.db, table, key) == "second" for key in keys)


class ClusterOnSmallDisk(Cluster):
    """Its folder is a tmpfs in a mount namespace of its own."""

    UNSHARE = ("unshare", "--map-root-user", "--mount")

    def spawn(self, name, argv, stdout=None):
        script = 'mount -t tmpfs -o size=256m tmpfs "$0" && exec "$@"'
        return super().spawn(name, [*self.UNSHARE, "sh", "-c", script, self.folder, *argv], stdout)


def test_a_cluster_outlives_a_disk_that_something_else_fills(tmp_path):
    def writes(key):
        item = {"pk": {"S": key}, "v": {"S": VALUE}}
        reply = post(cluster.endpoint, "PutItem", {"TableName": table, "Item": item})
        assert error_of(reply) in (None, "ServiceUnavailableException", "InternalServerError")
        return reply[0] == 200

    mounting = [*ClusterOnSmallDisk.UNSHARE, "mount", "-t", "tmpfs", "tmpfs", tmp_path]
    if subprocess.run(mounting, capture_output=True, check=False).returncode != 0:
        pytest.skip("user namespaces are not allowed here")
    settings = {"request_timeout_ms": 2000, "checkpoint_kb": 64}
    with closing(ClusterOnSmallDisk(tmp_path, "--limits=hardware", **settings)) as cluster:
        table = create_table(cluster.start().db)
        wait_for(lambda: writes("before"), "a first write")
        filler = Path(f"/proc/{cluster.dev.pid}/root{tmp_path}/filler")
        filling = ["dd", "if=/dev/zero", f"of={filler}", "bs=1M", "count=257"]
        assert subprocess.run(filling, capture_output=True, check=False).returncode != 0
        kept = ["before"]
        while writes(key := f"k{len(kept)}"):
            kept.append(key)
        assert get(cluster.db, table, "before", consistent=False) == VALUE
        filler.unlink()
        wait_for(lambda: writes("after"), "writes to be taken again")
        assert all(get(cluster.db, table, key) == VALUE for key in kept)
        assert set(cluster.pids()) == set(cluster.commands)


class SmallStores:
    """Fills nodes whose files may not pass SIZE_MB, on a disk with plenty of room."""

    SIZE_MB, RESERVE_MB = 16, 8

    def __init__(self, start_cluster, checkpoint_kb=256):
        self.cluster = start_cluster(
            "--limits=hardware",
            store_size_mb=self.SIZE_MB,
            disk_reserve_mb=self.RESERVE_MB,
            checkpoint_kb=checkpoint_kb,
        )
        self.table = create_table(self.cluster.db)
        self.kept = []
        while self.takes(key := f"k{len(self.kept)}"):
            self.kept.append(key)
            assert len(self.kept) * len(VALUE) < self.SIZE_MB << 20, "no put was refused"

    def takes(self, key):
        item = {"pk": {"S": key}, "v": {"S": VALUE}}
        reply = post(self.cluster.endpoint, "PutItem", {"TableName": self.table, "Item": item})
        assert reply[0] == 200 or "store_size_mb" in str(reply), reply
        return reply[0] == 200

    def has_all(self):
        return all(get(self.cluster.db, self.table, key) == VALUE for key in self.kept)


def test_a_full_store_serves_reads_and_deletes_and_reuses_what_they_free(start_cluster):
    full = SmallStores(start_cluster)
    assert len(full.kept) * len(VALUE) > (full.SIZE_MB - full.RESERVE_MB) / 2 * (1 << 20)
    free_mb = total(full.cluster, "disk_free_bytes", role="storage", az="a") / (1 << 20)
    assert 0 < free_mb < full.SIZE_MB
    assert full.has_all()
    for key in full.kept:
        full.cluster.db.delete_item(TableName=full.table, Key={"pk": {"S": key}})
    wait_for(lambda: full.takes("after"), "puts to be taken again")
    assert all(full.takes(key) for key in full.kept[: len(full.kept) // 4])


def test_a_full_store_grows_again_with_a_larger_size(start_cluster):
    full = SmallStores(start_cluster)
    storage = full.cluster.names("storage")
    full.cluster.kill(*storage)
    for name in storage:
        full.cluster.commands[name] += ["--store_size_mb=4194304"]
    full.cluster.revive(*storage)
    assert all(full.takes(f"more-{key}-{i}") for key in full.kept for i in range(2))
    assert full.has_all()


def test_a_write_buffer_larger_than_the_store_does_not_overrun_it(start_cluster):
    full = SmallStores(start_cluster, checkpoint_kb=65536)
    more = (f"more{i}" for i in range((full.SIZE_MB << 20) // len(VALUE)))
    full.kept += filter(full.takes, more)
    assert len(full.kept) * len(VALUE) < full.SIZE_MB << 20
    assert full.has_all()
    assert not any("no space" in full.cluster.log(name) for name in full.cluster.names())


def test_a_store_no_larger_than_its_reserve_is_refused(tmp_path):
    result = run("stator", "dev", "--dir", tmp_path, "--port", 0, STATOR_STORE_SIZE_MB="256")
    assert result.returncode == 1
    assert "store_size_mb must be larger than disk_reserve_mb" in result.stderr
