"""What the daemons log, and what they keep out of their logs."""

import subprocess
from contextlib import ExitStack

import pytest
from botocore.exceptions import ClientError
from harness.client import create_table, dynamodb, get, post, put, refused
from harness.cluster import BIN, environment, reserve_port, run, wait_for
from harness.metrics import log_records, total

START_DRILL = {"X-Amz-Target": "Stator.StartDrill"}


def records(cluster, name="router-a1"):
    return list(log_records(cluster.log(name)))


def test_a_healthy_cluster_is_quiet(start_cluster):
    cluster = start_cluster(slow_request_ms=60000, lease_ms=2000)
    table = create_table(cluster.db)
    put(cluster.db, table, "key", "value")
    before = {name: records(cluster, name) for name in cluster.names()}
    for i in range(100):
        put(cluster.db, table, str(i), "value")
    with refused("ResourceNotFoundException"):
        get(cluster.db, "absent", "key")
    for name, lines in before.items():
        assert records(cluster, name) == lines
        assert all(list(line)[:3] == ["time", "level", "msg"] for line in lines)
        assert all(line["level"] == "info" for line in lines)


def test_a_failure_is_logged_with_the_id_that_its_client_got(start_cluster):
    cluster = start_cluster()
    table = create_table(cluster.db)
    endpoint = cluster.add_router("--request_timeout_ms=100")
    cluster.kill("storage-a1", "storage-b1")
    db = dynamodb(endpoint)
    with pytest.raises(ClientError) as caught:
        wait_for(lambda: put(db, table, "key", "a private value"), "a failure")
    line = records(cluster, "router-b2")[-1]
    assert line["request_id"] == caught.value.response["ResponseMetadata"]["RequestId"]
    assert line["error"] == caught.value.response["Error"]["Code"]
    assert line["msg"] == caught.value.response["Error"]["Message"]
    assert (line["level"], line["operation"], line["table"]) == ("warning", "PutItem", table)
    assert "private" not in cluster.log("router-b2")


def test_a_flood_of_failures_is_thinned_and_accounted_for(start_cluster):
    cluster = start_cluster(slow_request_ms=60000)
    table = create_table(cluster.db)
    post(cluster.endpoint, "", {"Kind": "fail", "Percent": 100, "Seconds": 600}, START_DRILL)
    sent = 0

    def fail_once():
        nonlocal sent
        sent += 1
        post(cluster.endpoint, "Scan", {"TableName": table})

    def flood_until_lines_were_skipped():
        for _ in range(30):
            fail_once()
        return any("skipped" in line for line in records(cluster))

    wait_for(flood_until_lines_were_skipped, "skipped lines")
    logged = len(records(cluster))
    wait_for(lambda: fail_once() or len(records(cluster)) > logged, "one more line")
    lines = [line for line in records(cluster) if line.get("operation") == "Scan"]
    assert sum(1 + int(line.get("skipped", 0)) for line in lines) == sent
    assert total(cluster, "request_errors_total", fault="server") == sent


def test_debug_logs_every_request_and_users_text_stays_text(start_cluster):
    cluster = start_cluster(log_level="debug", slow_request_ms=60000)
    post(cluster.endpoint, "Scan", {"TableName": 'a" level=error\nmsg=\\' + "b" * 1000})
    line = records(cluster)[-1]
    assert (line["level"], line["error"]) == ("debug", "ValidationException")
    assert line["table"] == ('a" level=error?msg=\\' + "b" * 1000)[:255]


def test_a_paths_text_stays_text(tmp_path):
    (tmp_path / "file").touch()
    folder = f'{tmp_path}/file/"\n\\'
    with reserve_port() as idle:
        metadata = f"--metadata=127.0.0.1:{idle.getsockname()[1]}"
        result = run("stator-storage", "--az=a", metadata, f"--dir={folder}")
    [line] = log_records(result.stderr)
    assert folder in line["msg"]


def test_a_daemon_says_what_it_is_waiting_for(tmp_path):
    def start(role, metadata, *flags):
        command = [BIN / f"stator-{role}", "--az=a", f"--metadata={metadata}", *flags]
        with open(tmp_path / f"{role}.log", "w") as log:
            child = stack.enter_context(subprocess.Popen(command, env=environment(), stderr=log))
        stack.callback(child.terminate)

    def says(role, text):
        wait_for(lambda: text in (tmp_path / f"{role}.log").read_text(), text)

    with ExitStack() as stack:
        idle, new = (
            f"127.0.0.1:{stack.enter_context(reserve_port()).getsockname()[1]}" for _ in range(2)
        )
        start("autoadmin", idle)
        start("metadata", new, f"--listen={new}", f"--dir={tmp_path}/metadata")
        says("autoadmin", f"no metadata daemon answers at {idle}; start them, or change --metadata")
        says("metadata", "if the cluster is new, run `stator init`")
