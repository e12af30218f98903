"""The first line and the exit code of `stator status`, as daemons die and return."""

import shutil

from harness.client import create_table, put
from harness.cluster import wait_for
from harness.metrics import total


def wait_for_verdict(cluster, code, start):
    def look():
        result = cluster.command("status")
        return result.returncode == code and result.stdout.startswith(start) and result.stdout

    return wait_for(look, start)


def test_the_verdict_follows_the_storage_nodes(start_cluster):
    cluster = start_cluster()
    put(cluster.db, create_table(cluster.db), "key", "value")
    wait_for_verdict(cluster, 0, "SAFE: Every partition")
    count = len(cluster.status()["partitions"])
    assert total(cluster, "partitions", state="sound") == count

    cluster.kill("storage-a1")
    text = wait_for_verdict(cluster, 3, f"DEGRADED: {count} of {count} partitions have a full copy")
    assert "1 storage node is down." in text
    assert total(cluster, "cluster_health") == 1
    assert total(cluster, "nodes", daemon="storage", zone="a", state="down") == 1

    cluster.kill("storage-b1")
    wait_for_verdict(cluster, 4, f"UNAVAILABLE: {count} of {count} partitions")
    assert total(cluster, "cluster_health") == 2
    assert cluster.command("status", "--json").returncode == 0
    status = cluster.status()
    assert status["health"]["verdict"] == "unavailable"
    assert {partition["health"] for partition in status["partitions"]} == {"unavailable"}

    cluster.revive("storage-a1", "storage-b1")
    wait_for_verdict(cluster, 0, "SAFE")


def test_data_is_safe_again_once_a_dead_nodes_replicas_are_replaced(start_cluster):
    cluster = start_cluster("--storage-per-az=2", replace_after_s=1)
    table = create_table(cluster.db)
    cluster.kill(cluster.leaders(table)[0])
    wait_for(lambda: "1 storage node is down" in wait_for_verdict(cluster, 0, "SAFE"), "its note")


def test_the_verdict_follows_the_control_plane(start_cluster):
    cluster = start_cluster(request_timeout_ms=1000)
    wait_for_verdict(cluster, 0, "SAFE")
    cluster.kill(*cluster.names("autoadmin"))
    wait_for_verdict(cluster, 3, "DEGRADED: No autoadmin is active")
    cluster.kill("metadata-a1")
    wait_for_verdict(cluster, 3, "DEGRADED: Only two metadata daemons are up")
    cluster.kill("metadata-b1")
    wait_for_verdict(cluster, 3, "DEGRADED: The metadata daemons have no majority")
    cluster.kill("metadata-c1")
    wait_for_verdict(cluster, 1, "UNKNOWN")


def test_a_catalog_that_has_lost_two_disks_is_not_taken_for_safe(start_cluster):
    cluster = start_cluster()
    lost = ["metadata-a1", "metadata-b1"]
    cluster.kill(*lost)
    for name in lost:
        shutil.rmtree(cluster.folder / name)
    cluster.revive(*lost)
    wait_for_verdict(cluster, 3, "DEGRADED: The catalog has no leader")


def test_a_spare_metadata_daemon_does_not_stand_for_another_zones(start_cluster):
    cluster = start_cluster()
    cluster.add_metadata("b")
    cluster.kill("metadata-a1")
    wait_for_verdict(cluster, 3, "DEGRADED: Metadata daemons are up in fewer than three zones")


def test_partitions_that_nobody_reports_are_not_taken_for_safe(start_cluster):
    cluster = start_cluster()
    create_table(cluster.db)
    cluster.kill(*cluster.names("storage"), *cluster.names("metadata"))
    cluster.revive(*cluster.names("metadata"))
    wait_for_verdict(cluster, 4, "UNAVAILABLE: Every storage node is down")
