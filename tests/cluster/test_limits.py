"""A router meets oversized, over-nested and slow requests, and too many clients. Each runs under
a cap on its memory and processor time, past which the kernel would end it."""

import gzip
import http.client
import json
import os
import resource
import select
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

import pytest
from harness.certificates import Certificates, as_flags
from harness.client import PREFIX, TIMEOUT_S, create_table, post, put
from harness.cluster import reserve_port, wait_for

MIB = 1 << 20
# Over what the router has when it is idle. The tests of memory offer it twice as much or more.
MEMORY_MB_MAX = 320
PROCESSOR_S_MAX = 30
VALUE = os.urandom(190_000).hex()
GZIP = "Content-Encoding: gzip"


def request(operation, body, *headers):
    body = body if isinstance(body, bytes) else json.dumps(body).encode()
    lines = ["POST / HTTP/1.1", f"X-Amz-Target: {PREFIX}{operation}", *headers]
    return "\r\n".join([*lines, f"Content-Length: {len(body)}", "", ""]).encode() + body


def receive(connection):
    with closing(http.client.HTTPResponse(connection)) as response:
        response.begin()
        return response.status, response.read().decode()


def count_ended(connections):
    """How many the router has closed, though we may not have read what it sent."""
    poller = select.poll()
    for connection in connections:
        poller.register(connection, select.POLLRDHUP)
    return len(poller.poll(0))


class Router:
    def __init__(self, cluster, stack, certificates, flags):
        self.cluster, self.stack, self.context = cluster, stack, certificates.client()
        self.https_port = stack.enter_context(reserve_port()).getsockname()[1]
        flags = [*as_flags(certificates.https_settings(self.https_port)), *flags]
        self.endpoint = cluster.add_router("--http_buffer_mb=32", *flags)
        self.process = cluster.children[-1]
        self.table = create_table(cluster.db)
        put(cluster.db, self.table, "large", VALUE)
        self.ordinary = self.connect()
        self.assert_serves()
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        idle_bytes = int(status.partition("VmData:")[2].split()[0]) * 1024
        self.limit(resource.RLIMIT_DATA, idle_bytes + MEMORY_MB_MAX * MIB)
        self.limit(resource.RLIMIT_CPU, PROCESSOR_S_MAX)

    def limit(self, what, most):
        resource.prlimit(self.process.pid, what, (most, most))

    def open_files(self):
        return len(os.listdir(f"/proc/{self.process.pid}/fd"))

    def dial(self, port):
        return self.stack.enter_context(socket.create_connection(("127.0.0.1", port), TIMEOUT_S))

    def connect(self, secure=False):
        port = self.https_port if secure else int(self.endpoint.rpartition(":")[2])
        plain = self.dial(port)
        if not secure:
            return plain
        return self.stack.enter_context(
            self.context.wrap_socket(plain, server_hostname="localhost")
        )

    def send(self, text, secure=False):
        connection = self.connect(secure)
        connection.sendall(text)
        return connection

    def assert_serves(self):
        self.ordinary.sendall(
            request("PutItem", {"TableName": self.table, "Item": {"pk": {"S": "k"}}})
        )
        assert receive(self.ordinary) == (200, "{}")

    @contextmanager
    def serving(self):
        """An ordinary client writes all through the block, and is never refused."""

        def write():
            while not done.wait(0.02):
                self.assert_serves()
            self.assert_serves()

        done = threading.Event()
        with ThreadPoolExecutor(1) as pool:
            writer = pool.submit(write)
            try:
                yield
            finally:
                done.set()
            writer.result()


@pytest.fixture(scope="module")
def cluster(start_module_cluster):
    return start_module_cluster("--limits=hardware")


@pytest.fixture
def start_router(cluster, tmp_path):
    def start(*flags):
        router = Router(cluster, stack, Certificates(tmp_path), flags)
        stack.callback(router.process.terminate)
        return router

    with ExitStack() as stack:
        yield start


def test_each_refusal_names_its_limit(start_router):
    def putting(value, **more):
        body = json.dumps({"TableName": router.table, "Item": {"pk": {"S": "x"}, "v": "V"}} | more)
        return request("PutItem", body.replace('"V"', value).encode())

    def running(statement):
        return request("ExecuteStatement", {"Statement": statement})

    router = start_router()
    plain = '{"S":"v"}'
    refusals = [
        (request("PutItem", b"{}", "X: " + "x" * MIB), 431, "16 KiB"),
        (request("PutItem", b"{}", *["X: y"] * 101), 431, "100 headers"),
        (request("PutItem", b" " * (16 * MIB + 1)), 413, "16 MiB"),
        (request("PutItem", gzip.compress(b" " * (16 * MIB), 1) * 64, GZIP), 413, "decompressed"),
        (putting("[" * MIB + "]" * MIB), 400, "1,024 levels"),
        (putting("[" + "0," * 4 * MIB + "0]"), 400, "1,000,000 JSON values"),
        (putting('{"L":[' * 400 + plain + "]}" * 400), 400, "Nesting Levels"),
        (putting(json.dumps({"S": "x" * 8 * MIB})), 400, "Item size"),
        (putting(json.dumps({"N": "1" * 8 * MIB})), 400, "38 significant digits"),
        (putting(plain, ConditionExpression="(" * 8 * MIB), 400, "Expression size"),
        (putting(plain, ConditionExpression="NOT " * 1000 + "a = b"), 400, "operator"),
        (running("SELECT * FROM abc WHERE " + "(" * 8000), 400, "100"),
        (running("SELECT * FROM abc WHERE " + "(" * 8 * MIB), 400, "8192"),
    ]
    with router.serving():
        for text, status, limit in refusals:
            answer, message = receive(router.send(text, secure=True))
            assert (answer, limit in message) == (status, True), message[-300:]


def test_unfinished_bodies_are_not_all_held(start_router):
    router = start_router()
    unfinished = request("ListTables", b" " * 12 * MIB)[:-1]
    with router.serving():
        senders = [router.send(unfinished) for _ in range(60)]
        assert all("http_buffer_mb" in receive(sender)[1] for sender in senders[-10:])


def test_small_requests_that_parse_to_large_ones_are_not_all_held(cluster, start_router):
    router = start_router()
    body = {"TableName": router.table, "Key": {"pk": {"S": "k"}}, "Ignored": [0] * 500_000}
    swelling = request("GetItem", gzip.compress(json.dumps(body).encode()), GZIP)
    with cluster.frozen(*cluster.names("storage")):
        senders = [router.send(swelling) for _ in range(60)]
        wait_for(lambda: len(select.select(senders, [], [], 0)[0]) > 50, "refusals")
        assert post(router.endpoint, "DescribeTable", {"TableName": router.table})[0] == 200
    answers = [receive(sender) for sender in senders]
    assert all(status == 200 or "http_buffer_mb" in message for status, message in answers)
    assert receive(router.send(swelling))[0] == 200


@pytest.mark.parametrize("secure", [False, True])
def test_clients_that_never_read_hold_little_and_are_closed(start_router, secure):
    router = start_router("--http_slow_s=2")
    reading = {"TableName": router.table, "Key": {"pk": {"S": "large"}}, "ConsistentRead": True}
    before = router.open_files()
    with router.serving():
        for _ in range(16):
            router.send(request("GetItem", reading) * 200, secure)
        wait_for(lambda: router.open_files() < before + 8, "the router to close them")


def test_slow_and_silent_clients_are_closed(start_router):
    def trickle():
        for connection in trickling:
            with suppress(OSError):
                connection.send(b"x")
        return len(select.select(trickling, [], [], 0)[0]) == len(trickling)

    router = start_router("--http_slow_s=1", "--http_idle_s=3")
    with router.serving():
        idle = router.send(request("ListTables", {}))
        assert receive(idle)[0] == 200
        trickling = [router.send(b"POST / HTTP/1.1\r\nX: ") for _ in range(50)]
        trickling += [router.send(request("ListTables", b" " * 9000)[:-8000]) for _ in range(50)]
        mid_handshake = router.dial(router.https_port)
        mid_handshake.send(b"\x16\x03\x01\x02\x00")
        silent = router.connect()
        wait_for(trickle, "answers")
        for connection in trickling:
            status, message = receive(connection)
            assert (status, "http_slow_s" in message) == (408, True)
        wait_for(
            lambda: count_ended([idle, silent, mid_handshake]) == 3, "the router to close them"
        )


def test_unfinished_handshakes_count_as_memory(start_router):
    router = start_router("--http_slow_s=3600")
    start_of_a_large_hello = bytes.fromhex("1603010004 01020000")
    with router.serving():
        clients = [router.dial(router.https_port) for _ in range(600)]
        for client in clients:
            with suppress(ConnectionError):
                client.send(start_of_a_large_hello)
        wait_for(lambda: count_ended(clients) > 250, "the router to close the surplus")


def test_idle_connections_give_way_when_others_are_refused(start_router):
    router = start_router("--http_connections=8", "--http_slow_s=8")
    with router.serving():
        idle = [router.send(request("ListTables", {})) for _ in range(7)]
        assert [receive(connection)[0] for connection in idle] == [200] * 7
        assert post(router.endpoint, "ListTables", {})[0] == 503
        wait_for(lambda: post(router.endpoint, "ListTables", {})[0] == 200, "a place")


def test_clients_cannot_take_the_last_file_descriptors(cluster, start_router):
    router = start_router()
    router.limit(resource.RLIMIT_NOFILE, 128)
    with router.serving():
        answers = []
        for _ in range(200):
            with suppress(ConnectionError):
                answers.append(receive(router.send(request("ListTables", {}))))
        assert {status for status, _ in answers} == {200, 503}
        assert all("open files" in message for status, message in answers if status == 503)
        # The router must dial each node anew.
        for name in cluster.names("storage"):
            cluster.kill(name)
            cluster.revive(name)
