"""`stator dev` starts, restarts and stops its daemons, and says why when it cannot."""

import signal
import subprocess

import pytest
from harness.client import create_table, get, put
from harness.cluster import BIN, PATIENCE_S, environment, has_exited, run, wait_for


@pytest.fixture(scope="module")
def cluster(start_module_cluster):
    return start_module_cluster("--port=0", restart=True)


def test_dev_restarts_a_dead_daemon(cluster):
    table = create_table(cluster.db)
    put(cluster.db, table, "key", "value")
    names = cluster.names(az="a")
    cluster.kill(*names)
    wait_for(lambda: set(names) <= {node["name"] for node in cluster.nodes()}, "new processes")
    assert "storage-a1 exited with status 137; restarting it" in cluster.log("dev")
    assert get(cluster.db, table, "key") == "value"


def test_dev_refuses_a_busy_port(cluster, tmp_path):
    result = run("stator", "dev", "--dir", tmp_path, "--port", cluster.port)
    assert result.returncode == 1
    assert "choose another with --port" in result.stderr


def test_dev_says_when_it_cannot_reserve_a_port_for_a_daemon(tmp_path):
    # Each port takes a file descriptor, and the 24 storage nodes alone would take them all.
    capped = ["sh", "-c", 'ulimit -n 24 && exec "$@"', "sh"]
    result = subprocess.run(
        [*capped, BIN / "stator", "dev", "--dir", tmp_path, "--port=0", "--storage-per-az=8"],
        env=environment(),
        capture_output=True,
        text=True,
        timeout=PATIENCE_S,
        check=False,
    )
    assert result.returncode == 1
    assert "cannot reserve a port on 127.0.0.1" in result.stderr
    assert list(tmp_path.glob("*.log")) == [], "a daemon was started"


def test_dev_refuses_a_busy_folder(cluster):
    result = run("stator", "dev", "--dir", cluster.folder, "--port", 0)
    assert result.returncode == 1
    assert "choose another with --dir" in result.stderr


def test_dev_announces_the_address_that_was_set(start_cluster, idle_address):
    cluster = start_cluster(http=idle_address)
    assert cluster.endpoint == f"http://{idle_address}"
    assert cluster.db.list_tables()["TableNames"] == []


def test_dev_says_why_a_daemon_did_not_start(tmp_path):
    result = run("stator", "dev", "--dir", tmp_path, "--port", 0, STATOR_ACCESS_KEY_ID="alone")
    assert result.returncode == 1
    assert "set both STATOR_ACCESS_KEY_ID and STATOR_SECRET_ACCESS_KEY" in result.stderr


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_dev_leaves_no_process_behind(start_cluster, number):
    cluster = start_cluster(restart=True)
    pids = cluster.pids().values()
    assert len(pids) == 10
    cluster.dev.send_signal(number)
    assert cluster.dev.wait() == (-number if number == signal.SIGKILL else 0)
    wait_for(lambda: all(map(has_exited, pids)), "the daemons to exit")


def test_dev_stops_a_paused_daemon_gently(start_cluster):
    cluster = start_cluster()
    cluster.send_signal(signal.SIGSTOP, "router-a1")
    cluster.stop()
    assert "router-a1 did not stop in time" not in cluster.log("dev")


def test_dev_brings_back_the_data_of_a_larger_cluster(start_cluster):
    cluster = start_cluster("--storage-per-az=2")
    table = create_table(cluster.db)
    for i in range(20):
        put(cluster.db, table, str(i), "value")
    cluster.stop()
    cluster.options.remove("--storage-per-az=2")
    cluster.start()
    assert [get(cluster.db, table, str(i)) for i in range(20)] == ["value"] * 20


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--port=65536"], "--port must be a whole number from 0 to 65535"),
        (["--storage-per-az=0"], "--storage-per-az must be a whole number"),
        (["--limits=none"], "limits must be one of aws|hardware"),
        (["--regions=a,b,a"], "different names"),
        (["--set=lease_ms"], "--set takes NAME=VALUE"),
        (["--set=leash_ms=1"], "there is no setting 'leash_ms'"),
        (["--set=lease_ms=soon"], "lease_ms must be a whole number from 100"),
        (["--set=az=x"], "chooses az for each daemon"),
        (["--set=share-http-port=no"], "chooses share_http_port for each daemon"),
        (["--set=http=nowhere"], "http must be HOST:PORT"),
        (["--set=secret_access_key=x"], "other users can read a command line"),
        (["--dir="], "--dir must name a folder"),
        (["stray"], "see `stator dev --help`"),
    ],
)
def test_dev_explains_a_mistake(tmp_path, arguments, message):
    result = run("stator", "dev", "--dir", tmp_path / "data", "--port=0", *arguments)
    assert result.returncode == 2
    assert message in result.stderr
    assert not (tmp_path / "data").exists()
