"""Storage nodes run out of file descriptors or of disk, and recover."""

import os
import resource
import socket
import subprocess
from contextlib import closing
from pathlib import Path

import pytest
from harness.client import create_table, error_of, get, post, put
from harness.cluster import Cluster, flag, wait_for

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
