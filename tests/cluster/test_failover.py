"""Daemons die under load, and clients with retries off notice nothing."""

import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness.client import create_table, dynamodb, get, post, put, refused
from harness.cluster import wait_for
from harness.load import KEYS, Load
from harness.metrics import total


@pytest.fixture
def cluster(start_cluster):
    cluster = start_cluster()
    create_table(cluster.db, "items")
    return cluster


def test_leaders_are_killed_one_after_another(cluster):
    with Load(cluster.db, "items") as load:
        for _ in range(4):
            victim = cluster.leaders("items")[0]
            cluster.kill(victim)
            load.progress()
            cluster.revive(victim)
            load.progress()


def test_a_leader_paused_past_its_lease_serves_nothing_stale(cluster):
    bystander = dynamodb(cluster.add_router())
    with Load(cluster.db, "items") as load, ThreadPoolExecutor(len(KEYS)) as pool:
        for _ in range(2):
            for key in KEYS:
                load.read(key, bystander)
            victim = cluster.leaders("items")[0]
            cluster.send_signal(signal.SIGSTOP, victim)
            load.progress()
            # This router has been idle, so it still takes the sleeper for the leader.
            reads = [pool.submit(load.read, key, bystander) for key in KEYS]
            cluster.send_signal(signal.SIGCONT, victim)
            for read in reads:
                read.result()
            load.progress()


def test_each_zone_is_lost_in_turn(cluster):
    # `stator status` goes on asking the router in zone a, which is revived with its zone.
    db = dynamodb(cluster.add_router(az="elsewhere"))
    with Load(db, "items") as load:
        for az in "abc":
            zone = cluster.names(az=az)
            cluster.kill(*zone)
            load.progress()
            table = create_table(db)
            put(db, table, "key", az)
            assert get(db, table, "key") == az
            cluster.revive(*zone)
            load.progress()


def test_everything_is_killed_and_started_again(cluster):
    # The SDK repeats what was in flight, which must run once though every process forgot it.
    with Load(dynamodb(cluster.endpoint, attempts=12), "items") as load:
        for _ in range(2):
            cluster.kill(*cluster.names())
            cluster.stop()
            cluster.start()
            load.progress()
    assert cluster.db.list_tables()["TableNames"] == ["items"]


def test_sigterm_hands_leadership_over(start_cluster):
    # The lease outlasts the router's patience, so waiting it out would show as errors.
    cluster = start_cluster(lease_ms=60000)
    create_table(cluster.db, "items")
    with Load(cluster.db, "items") as load:
        victim = cluster.leaders("items")[0]
        cluster.kill(victim, number=signal.SIGTERM)
        load.progress()
        assert victim not in cluster.leaders("items")


def test_without_a_quorum_requests_fail_retryably(cluster):
    hasty = cluster.add_router("--request_timeout_ms=500")
    put(cluster.db, "items", "key", "before")
    victims = cluster.names("storage")[:2]
    cluster.kill(*victims)

    write = {"TableName": "items", "Item": {"pk": {"S": "other"}}}
    assert post(hasty, "PutItem", write)[0] in (500, 503)
    read = {"TableName": "items", "Key": {"pk": {"S": "key"}}, "ConsistentRead": True}
    # The survivor may hold a lease for a moment longer.
    wait_for(lambda: post(hasty, "GetItem", read)[0] == 503, "strong reads to fail")

    cluster.revive(victims[0])
    assert get(cluster.db, "items", "key") == "before"
    put(cluster.db, "items", "key", "after")


def test_tables_serve_and_fail_over_without_the_control_plane(cluster):
    hasty = cluster.add_router("--request_timeout_ms=500")
    control = cluster.names("metadata") + cluster.names("autoadmin")
    with Load(cluster.db, "items") as load:
        victim = cluster.leaders("items")[0]
        cluster.kill(*control)
        load.progress()
        cluster.kill(victim)
        load.progress()
        assert post(hasty, "ListTables", {})[0] == 503
        with refused("ValidationException", "does not match the schema"):
            cluster.db.get_item(TableName="items", Key={"wrong": {"S": "key"}})
        cluster.revive(*control, victim)
        create_table(cluster.db)


def test_a_standby_autoadmin_takes_over(cluster):
    for _ in range(2):
        cluster.kill(cluster.active_autoadmin())
        table = create_table(cluster.db)
        put(cluster.db, table, "key", "value")
        cluster.db.delete_table(TableName=table)
    assert cluster.db.list_tables()["TableNames"] == ["items"]


def test_a_write_held_past_its_window_is_refused(start_cluster):
    """Its outcome could have been forgotten, so running it might be running it twice."""
    cluster = start_cluster(request_window_s=2)
    create_table(cluster.db, "items")
    patient = cluster.add_router("--request_timeout_ms=60000")
    hasty = cluster.add_router("--request_timeout_ms=3000")
    write = {"TableName": "items", "Item": {"pk": {"S": "late"}}}
    cluster.kill(*cluster.names("storage"))
    with ThreadPoolExecutor() as pool:
        held = pool.submit(post, patient, "PutItem", write)
        assert post(hasty, "PutItem", write)[0] in (500, 503)
        cluster.revive(*cluster.names("storage"))
        assert held.result()[0] in (500, 503)
    assert get(cluster.db, "items", "late") is None


def test_a_restart_does_not_renew_outcomes_that_are_long_past(start_cluster):
    """Or a node that restarts more often than the window would keep all of them."""
    window_s, writes = 3, 400
    cluster = start_cluster("--limits=hardware", request_window_s=window_s, checkpoint_kb=64)
    create_table(cluster.db, "items")
    for i in range(writes):
        put(cluster.db, "items", str(i), "x" * 2000)
    cluster.kill("storage-a1")
    time.sleep(2 * window_s + 0.1)
    cluster.revive("storage-a1")
    # Those since the last checkpoint are applied anew.
    assert total(cluster, "write_outcomes", role="storage", az="a") < writes / 2
