"""Three etcd members on loopback, with etcd's default settings."""

import http.client
import platform
import socket
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from processes import BenchError, running, wait_for

MEMBERS = 3
# A member that restarts first reads every revision that the benchmark has written.
START_S_MAX = 300


def free_addresses(count: int) -> list[str]:
    with ExitStack() as stack:
        sockets = [stack.enter_context(socket.socket()) for _ in range(count)]
        for each in sockets:
            each.bind(("127.0.0.1", 0))
        return [f"127.0.0.1:{each.getsockname()[1]}" for each in sockets]


def shows(address: str, gauge: str) -> bool:
    try:
        with closing(http.client.HTTPConnection(address, timeout=5)) as connection:
            connection.request("GET", "/metrics")
            return f"\netcd_server_{gauge} 1\n".encode() in connection.getresponse().read()
    except (OSError, http.client.HTTPException):
        return False


def is_leader(address: str) -> bool:
    return shows(address, "is_leader")


class Etcd:
    def __init__(self, program: str, folder: Path, stack: ExitStack) -> None:
        addresses = free_addresses(2 * MEMBERS)
        self.peers = dict(zip(addresses[:MEMBERS], addresses[MEMBERS:], strict=True))
        self.program, self.folder, self.stack = program, folder, stack
        self.members: dict[str, subprocess.Popen[str]] = {}
        self.wait_until_whole()

    def start(self, client: str) -> None:
        names = {address: f"etcd-{i}" for i, address in enumerate(self.peers)}
        cluster = ",".join(f"{names[each]}=http://{peer}" for each, peer in self.peers.items())
        command = [
            self.program,
            f"--name={names[client]}",
            f"--data-dir={self.folder / names[client]}",
            f"--listen-client-urls=http://{client}",
            f"--advertise-client-urls=http://{client}",
            f"--listen-peer-urls=http://{self.peers[client]}",
            f"--initial-advertise-peer-urls=http://{self.peers[client]}",
            f"--initial-cluster={cluster}",
            # Otherwise it spends time logging each slow request.
            "--logger=zap",
            "--log-level=error",
            # It keeps every revision, and by default stops taking writes at 2 GB.
            f"--quota-backend-bytes={8 << 30}",
        ]
        # etcd 3.4 starts on ARM only when told to.
        environment = {"ETCD_UNSUPPORTED_ARCH": "arm64"} if platform.machine() == "aarch64" else {}
        log = self.folder / f"{names[client]}.log"
        self.members[client] = self.stack.enter_context(running(command, environment, log))
        # On SIGTERM a leader waits seconds to hand over to members that have gone.
        self.stack.callback(self.members[client].kill)

    def leader(self) -> str:
        """Going straight to it spares each request a hop."""
        return wait_for("etcd's leader", lambda: next(filter(is_leader, self.peers), None))

    def follower(self) -> str:
        return min(self.peers.keys() - {self.leader()})

    def kill_leader(self) -> int:
        member = self.members.pop(self.leader())
        member.kill()
        return member.pid

    def wait_until_whole(self, _dead_pid: int | None = None) -> None:
        for client in self.peers.keys() - self.members.keys():
            self.start(client)
        wait_for("etcd", self.is_whole, START_S_MAX)

    def is_whole(self) -> bool:
        if any(member.poll() is not None for member in self.members.values()):
            raise BenchError("a member of etcd has exited")
        return all(shows(each, "has_leader") for each in self.peers)


@contextmanager
def etcd_cluster(program: str, folder: Path) -> Iterator[Etcd]:
    with ExitStack() as stack:
        yield Etcd(program, folder, stack)
