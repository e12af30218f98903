"""Drills on real processes. Each report is compared with what the test's own client saw."""

import json
import signal
import subprocess
from collections import Counter

import pytest
from harness.client import create_table, error_of, get, post, put, refused
from harness.cluster import BIN, PATIENCE_S, environment, run, wait_for
from harness.load import Load


@pytest.fixture(scope="module")
def cluster(start_module_cluster):
    return start_module_cluster("--routers=2")


def call(endpoint, operation, **body):
    return post(endpoint, "", body, {"X-Amz-Target": f"Stator.{operation}Drill"})


def start(cluster, kind, **options):
    status, reply = call(cluster.endpoint, "Start", Kind=kind, Seconds=600, **options)
    assert status == 200, reply
    return reply["drill"]


def drill(cluster, *arguments):
    return cluster.command("drill", *arguments)


def stop(cluster):
    result = drill(cluster, "stop", "--json")
    assert result.returncode == 0, result.stderr
    wait_for(lambda: cluster.status().get("health", {}).get("verdict") == "safe", "health")
    return json.loads(result.stdout)["drill"]


@pytest.mark.parametrize(
    ("kind", "options"),
    [("kill-leader", {}), ("zone-outage", {"Zone": "b"}), ("stop-metadata", {})],
)
def test_daemons_die_and_return_and_clients_see_no_error(start_cluster, kind, options):
    cluster = start_cluster()
    table = create_table(cluster.db)
    victims = {
        "kill-leader": cluster.leaders(table)[:1],
        "zone-outage": cluster.names(az="b"),
        "stop-metadata": cluster.names("metadata"),
    }[kind]
    everyone = set(cluster.pids())
    with Load(cluster.db, table) as load:
        assert sorted(start(cluster, kind, TableName=table, **options)["stopped"]) == victims
        wait_for(lambda: set(cluster.pids()) == everyone - set(victims), "the victims to die")
        load.progress()
        load.progress()
        report = stop(cluster)
    assert set(cluster.pids()) == everyone
    assert report["recovery_ms"] > 0
    clients = report["clients"]
    assert 0 < clients["succeeded"] <= len(load.history)
    assert clients["failed"] == clients["throttled"] == clients["injected"] == 0
    assert clients["retried"] > 0 or kind != "kill-leader"


@pytest.mark.parametrize(
    ("kind", "error", "column"),
    [
        ("throttle", "ProvisionedThroughputExceededException", "throttled"),
        ("fail", "InternalServerError", "failed"),
    ],
)
def test_a_share_of_one_tables_requests_is_refused_unapplied(cluster, kind, error, column):
    table, bystander = create_table(cluster.db), create_table(cluster.db)
    start(cluster, kind, TableName=table, Percent=30)
    seen = Counter()
    for i in range(300):
        # A connection each, so that both routers get some.
        item = {"TableName": table, "Item": {"pk": {"S": str(i)}}}
        seen[error_of(post(cluster.endpoint, "PutItem", item))] += 1
    for i in range(30):
        put(cluster.db, bystander, str(i), "value")
        cluster.db.describe_table(TableName=table)
    report = stop(cluster)
    assert set(seen) == {None, error}
    assert 40 < seen[error] < 140, "over six standard deviations from 90"
    assert report["clients"][column] == report["clients"]["injected"] == seen[error]
    assert report["clients"]["succeeded"] == seen[None]
    assert sum(second[column] for second in report["timeline"]) == seen[error]
    assert cluster.db.scan(TableName=table, ConsistentRead=True)["Count"] == seen[None]


def test_batches_and_transactions_of_the_table_are_drilled_and_one_drill_runs_at_a_time(cluster):
    table = create_table(cluster.db)
    key = {"pk": {"S": "key"}}
    start(cluster, "fail", TableName=table, Percent=100)
    with refused("InternalServerError", "drill"):
        cluster.db.batch_get_item(RequestItems={table: {"Keys": [key]}})
    with refused("InternalServerError", "drill"):
        cluster.db.transact_write_items(TransactItems=[{"Put": {"TableName": table, "Item": key}}])
    assert error_of(call(cluster.endpoint, "Start", Kind="throttle")) == "ResourceInUseException"
    stop(cluster)
    assert get(cluster.db, table, "key") is None


def test_the_command_probes_and_reports_and_the_drill_ends_by_itself(cluster):
    table = create_table(cluster.db)
    result = drill(cluster, "kill-leader", "--table", table, "--probe", "--seconds=1")
    assert result.returncode == 0, result.stderr
    assert "killed storage-" in result.stdout
    assert "Clients saw 0 throttled and 0 failed of" in result.stdout
    assert drill(cluster, "report").stdout == result.stdout


def test_an_interrupt_ends_the_drill(cluster):
    command = [BIN / "stator", "drill", "throttle", "--seconds=600", "--endpoint", cluster.endpoint]
    with subprocess.Popen(command, env=environment(), stdout=subprocess.PIPE, text=True) as child:
        assert "20% of requests" in child.stdout.readline()
        child.send_signal(signal.SIGINT)
        assert "No client made an item request" in child.communicate(timeout=PATIENCE_S)[0]
    assert child.returncode == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["flood"], "kill-leader, zone-outage"),
        (["kill-leader"], "needs a table"),
        (["kill-leader", "--table=absent"], "no table called absent"),
        (["zone-outage", "--zone=d"], "the zones are a, b and c"),
        (["throttle", "--zone=a"], "Only zone-outage"),
        (["stop-metadata", "--percent=5"], "Only throttle and fail"),
        (["fail", "--percent=101"], "from 1 to 100"),
        (["fail", "--seconds=601"], "from 1 to 600"),
        (["fail", "--probe"], "needs a --table"),
    ],
)
def test_a_mistake_is_explained_and_stops_nothing(cluster, arguments, message):
    before = cluster.pids()
    result = drill(cluster, *arguments)
    assert result.returncode != 0
    assert message in result.stderr
    assert cluster.pids() == before


@pytest.mark.parametrize("numbers", [{"Percent": 0}, {"Percent": 0.5}, {"Seconds": -1}])
def test_the_router_checks_the_numbers_too(cluster, numbers):
    assert call(cluster.endpoint, "Start", Kind="fail", **numbers)[0] == 400


def test_daemons_that_were_started_by_hand_take_no_drills(start_cluster):
    cluster = start_cluster()
    table = create_table(cluster.db)
    cluster.stop()
    for name, command in cluster.commands.items():
        cluster.commands[name] = [a for a in command if not a.startswith("--supervisor=")]
    cluster.revive(*cluster.names())
    before = cluster.pids()
    for kind in ("kill-leader", "zone-outage", "stop-metadata", "throttle", "fail", "stop"):
        result = drill(cluster, kind, "--table", table)
        assert result.returncode == 1
        assert "only on a development cluster" in result.stderr
    assert call(cluster.endpoint, "Describe") == (200, {"available": False, "drill": None})
    assert cluster.pids() == before
    put(cluster.db, table, "key", "value")


def test_with_a_root_key_a_drill_needs_it(start_cluster):
    cluster = start_cluster(key=("root", "a secret of the tests"))
    refusal = call(cluster.endpoint, "Start", Kind="fail")
    assert error_of(refusal) == "MissingAuthenticationTokenException"
    arguments = ("stator", "drill", "report", "--endpoint", cluster.endpoint)
    assert "there has been no drill" in run(*arguments, **cluster.env).stderr
