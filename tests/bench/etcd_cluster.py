"""Three etcd members on loopback, with etcd's default settings."""

import http.client
import platform
import socket
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from processes import running, wait_for

MEMBERS = 3


def free_addresses(count: int) -> list[str]:
    with ExitStack() as stack:
        sockets = [stack.enter_context(socket.socket()) for _ in range(count)]
        for each in sockets:
            each.bind(("127.0.0.1", 0))
        return [f"127.0.0.1:{each.getsockname()[1]}" for each in sockets]


def is_leader(address: str) -> bool:
    try:
        with closing(http.client.HTTPConnection(address, timeout=5)) as connection:
            connection.request("GET", "/metrics")
            return b"\netcd_server_is_leader 1\n" in connection.getresponse().read()
    except (OSError, http.client.HTTPException):
        return False


@contextmanager
def etcd_cluster(program: str, folder: Path) -> Iterator[str]:
    """Yields the leader's address, which spares each request a hop."""
    addresses = free_addresses(2 * MEMBERS)
    clients, peers = addresses[:MEMBERS], addresses[MEMBERS:]
    cluster = ",".join(f"etcd-{i}=http://{peer}" for i, peer in enumerate(peers))
    # etcd 3.4 starts on ARM only when told to.
    environment = {"ETCD_UNSUPPORTED_ARCH": "arm64"} if platform.machine() == "aarch64" else {}
    with ExitStack() as stack:
        for i, (client, peer) in enumerate(zip(clients, peers, strict=True)):
            command = [
                program,
                f"--name=etcd-{i}",
                f"--data-dir={folder}/etcd-{i}",
                f"--listen-client-urls=http://{client}",
                f"--advertise-client-urls=http://{client}",
                f"--listen-peer-urls=http://{peer}",
                f"--initial-advertise-peer-urls=http://{peer}",
                f"--initial-cluster={cluster}",
                # Otherwise it spends time logging each slow request.
                "--logger=zap",
                "--log-level=error",
            ]
            member = stack.enter_context(running(command, environment, folder / f"etcd-{i}.log"))
            # On SIGTERM a leader waits seconds to hand over to members that have gone.
            stack.callback(member.kill)
        yield wait_for("etcd to elect a leader", lambda: next(filter(is_leader, clients), None))
