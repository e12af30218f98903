"""`stator bench` makes its own tables, does what each workload says, and reports failures."""

import json
import re

import pytest
from harness.client import create_table
from harness.cluster import ROOT, run
from harness.stand_in import Handler, serving

# From the command's own table, so that a new workload cannot go untested.
WORKLOADS = re.findall(r'^    \{"([\w-]+)", ', (ROOT / "src/load/options.c").read_text(), re.M)
WORKLOADS.remove("tour")  # It makes no tables, and has a test of its own.


@pytest.fixture(scope="module")
def cluster(start_module_cluster):
    return start_module_cluster("--limits=hardware")


def bench(cluster, *arguments):
    return run("stator", "bench", f"--endpoint={cluster.endpoint}", "--json", *arguments)


@pytest.mark.parametrize("workload", WORKLOADS)
def test_each_workload_runs_without_errors(cluster, workload):
    done = bench(cluster, workload, "--keys=1700", "--seconds=0.1", "--clients=1", "--zipfian")
    result = json.loads(done.stdout)
    assert (done.returncode, result["errors"]) == (0, 0), done.stderr
    assert result["succeeded"] > 0
    assert result["p50_us"] <= result["p99_us"] <= result["max_us"]


def test_a_fill_writes_each_key_at_the_size_asked_for(cluster):
    assert bench(cluster, "fill", "--table=filled", "--keys=50", "--item-bytes=300").returncode == 0
    items = cluster.db.scan(TableName="filled", ConsistentRead=True)["Items"]
    assert [sum(len(k) + len(v["S"]) for k, v in item.items()) for item in items] == [300] * 50


def test_a_tour_reads_from_each_table(cluster):
    for number in range(2):
        create_table(cluster.db, f"toured-{number}")
    done = bench(cluster, "tour", "--table=toured", "--keys=3")
    result = json.loads(done.stdout)
    assert (done.returncode, result["succeeded"], result["errors"]) == (1, 2, 1), done.stderr


def test_a_fixed_rate_accounts_for_every_request_that_fell_due(cluster):
    result = json.loads(bench(cluster, "put", "--rate=200", "--seconds=0.5", "--clients=2").stdout)
    assert result["succeeded"] + result["unsent"] == 100


def test_transactions_that_meet_are_counted_apart_from_failures(cluster):
    done = bench(cluster, "transact-put-across", "--table=contended", "--keys=1", "--seconds=0.3")
    result = json.loads(done.stdout)
    assert done.returncode == 0, done.stderr
    assert result["conflicts"] > 0


def test_a_read_that_finds_nothing_is_a_failure(cluster):
    assert bench(cluster, "fill", "--table=sparse", "--keys=1").returncode == 0
    done = bench(cluster, "get", "--table=sparse", "--prepared", "--seconds=0")
    assert done.returncode == 1
    assert "lacks a value" in done.stderr


@pytest.mark.parametrize("header", ["keep-alive", "close"])
def test_a_connection_is_kept_unless_the_server_closes_it(header):
    ports = []

    class Recorder(Handler):
        protocol_version = "HTTP/1.1"

        def do_POST(self):
            ports.append(self.client_address[1])
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response(200)
            self.send_header("Content-Length", "0")
            self.send_header("Connection", header)
            self.end_headers()

    with serving(Recorder) as endpoint:
        flags = "--prepared", "--keys=3", "--clients=1", f"--endpoint={endpoint}"
        done = run("stator", "bench", "fill", *flags)
    assert (done.returncode, len(ports)) == (0, 3)
    assert len(set(ports)) == (1 if header == "keep-alive" else 3)


def test_an_endpoint_that_is_down_is_named_as_the_cause(idle_address):
    done = run("stator", "bench", f"--endpoint=http://{idle_address}")
    assert done.returncode == 1
    assert "is --endpoint right?" in done.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["nonsense"], "no workload 'nonsense'"),
        (["--clients=0"], "--clients takes a whole number from 1 to 8192"),
        (["--seconds=nan"], "--seconds takes a number"),
        (["query", "--keys=10"], "query needs --keys of at least 1601"),
        (['--table=a"b'], "--table takes"),
        (["--rate=5", "--seconds=0"], "--rate needs --seconds above 0"),
        (["query", "--item-bytes=20000"], "query needs --item-bytes of at most 10000"),
        (["--region=a\r\nb"], "--region takes a name"),
        (["--drop"], "--drop needs a --rate"),
    ],
)
def test_bad_flags_are_explained(cluster, arguments, message):
    done = bench(cluster, *arguments)
    assert done.returncode == 2
    assert message in done.stderr
