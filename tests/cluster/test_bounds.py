"""Each bound on the request path, reached by freezing the storage nodes or by a small setting."""

import http.client
import json
import socket
import time
from contextlib import ExitStack, closing

import pytest
from harness.client import PREFIX, TIMEOUT_S, create_table, error_of, get, post
from harness.cluster import wait_for

MIB = 1 << 20


@pytest.fixture(scope="module")
def cluster(start_module_cluster):
    return start_module_cluster("--limits=hardware")


@pytest.fixture
def connect():
    def open_one(endpoint):
        connection = http.client.HTTPConnection(endpoint.removeprefix("http://"), timeout=TIMEOUT_S)
        stack.enter_context(closing(connection)).connect()
        return connection

    with ExitStack() as stack:
        yield open_one


def writing(table, key):
    return {"TableName": table, "Item": {"pk": {"S": key}, "v": {"S": "written"}}}


def send(connection, operation, body):
    connection.request("POST", "/", json.dumps(body), {"X-Amz-Target": PREFIX + operation})
    return connection


def receive(connection):
    response = connection.getresponse()
    return response.status, json.loads(response.read())


def known_table(cluster, endpoint):
    table = create_table(cluster.db, units=(1, 1))
    wait_for(lambda: post(endpoint, "PutItem", writing(table, "warm"))[0] == 200, "a first write")
    return table


def test_only_the_table_past_its_share_is_throttled(cluster, connect):
    endpoint = cluster.add_router("--table_in_flight=1", "--queue_wait_ms=1")
    noisy, quiet = known_table(cluster, endpoint), known_table(cluster, endpoint)
    first, second, neighbour = (connect(endpoint) for _ in range(3))
    with cluster.frozen(*cluster.names("storage")):
        send(first, "PutItem", writing(noisy, "first"))
        status, refusal = reply = receive(send(second, "PutItem", writing(noisy, "second")))
        send(neighbour, "PutItem", writing(quiet, "first"))
        assert post(endpoint, "DescribeTable", {"TableName": noisy})[0] == 200
    assert (status, error_of(reply)) == (400, "ThrottlingException")
    assert "table_in_flight" in refusal["message"]
    (why,) = refusal["throttlingReasons"]
    assert why["reason"] == "TableWriteKeyRangeThroughputExceeded"
    assert why["resource"].endswith(f":table/{noisy}")
    assert receive(first) == receive(neighbour) == (200, {})
    assert get(cluster.db, noisy, "second") is None


def test_a_waiting_request_is_dropped_when_its_client_goes(cluster, connect):
    endpoint = cluster.add_router("--table_in_flight=1", "--queue_wait_ms=60000")
    table = known_table(cluster, endpoint)
    first, gone, patient = (connect(endpoint) for _ in range(3))
    with cluster.frozen(*cluster.names("storage")):
        send(first, "PutItem", writing(table, "first"))
        send(gone, "PutItem", writing(table, "gone")).sock.shutdown(socket.SHUT_WR)
        status, refusal = receive(gone)
        send(patient, "PutItem", writing(table, "patient"))
    assert (status, "closed its side" in refusal["message"]) == (503, True)
    assert receive(first) == receive(patient) == (200, {})
    assert get(cluster.db, table, "gone") is None


def test_a_storage_node_drops_what_the_router_has_given_up(cluster):
    endpoint = cluster.add_router("--request_timeout_ms=100")
    table = known_table(cluster, endpoint)
    with cluster.frozen(*cluster.names("storage")):
        assert error_of(post(endpoint, "PutItem", writing(table, "late"))) == "InternalServerError"
        time.sleep(0.25)  # Makes it late beyond any doubt about clocks; longer does no harm.
    wait_for(lambda: post(endpoint, "PutItem", writing(table, "next"))[0] == 200, "a later write")
    assert get(cluster.db, table, "late") is None


def test_connections_past_the_limit_are_told_so(cluster, connect):
    endpoint = cluster.add_router("--http_connections=2")
    first, second = connect(endpoint), connect(endpoint)
    status, refusal = post(endpoint, "ListTables", {})
    assert (status, "http_connections" in refusal["message"]) == (503, True)
    assert receive(send(first, "ListTables", {}))[0] == 200
    second.close()
    wait_for(lambda: post(endpoint, "ListTables", {})[0] == 200, "a place to come free")


def test_large_bodies_share_a_budget_and_small_ones_pass(cluster, connect):
    endpoint = cluster.add_router("--http_buffer_mb=32")
    large = b"{}".ljust(15 * MIB)
    hoarders = [connect(endpoint), connect(endpoint)]
    for hoarder in hoarders:
        hoarder.putrequest("POST", "/")
        hoarder.putheader("X-Amz-Target", PREFIX + "ListTables")
        hoarder.putheader("Content-Length", len(large) + 1)
        hoarder.endheaders(large)
        # Each answer takes the router a turn, in which it reads what else has come.
        assert all(post(endpoint, "ListTables", {})[0] == 200 for _ in range(20))
    status, refusal = post(endpoint, "ListTables", large)
    assert (status, "http_buffer_mb" in refusal["message"]) == (503, True)
    for hoarder in hoarders:
        hoarder.send(b" ")
        assert receive(hoarder)[0] == 200
    assert post(endpoint, "ListTables", large)[0] == 200
