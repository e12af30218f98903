"""A `stator dev` cluster whose daemons a test can stop, kill and start again."""

import json
import os
import re
import signal
import socket
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

from harness.client import dynamodb

ROOT = Path(__file__).resolve().parents[2]
BIN = Path(os.environ.get("STATOR_BUILD_DIR", ROOT / "build")).resolve() / "bin"
# Only a broken cluster waits this long, so it can be generous.
PATIENCE_S = 60
# A busy machine must not turn a slow failover into an error, nor a slow turn into throttling.
SETTINGS = {
    "request_timeout_ms": 30000,
    "queue_wait_ms": 20000,
    "wal_segment_kb": 1024,
    "disk_reserve_mb": 1,
}
CRASH_REPORT = re.compile(r"Sanitizer|runtime error:|invariant broken")


def wait_for(condition, what):
    """Polls until `condition` returns something true, and returns that."""
    deadline = time.monotonic() + PATIENCE_S
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.05)
    return result


def environment(**extra):
    """Ours, without the developer's own settings, credentials and proxies."""
    kept = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("STATOR_", "AWS_")) and not name.lower().endswith("_proxy")
    }
    return kept | {"AWS_EC2_METADATA_DISABLED": "true"} | extra


def run(program, *args, **env):
    """Runs one of Stator's programs to its end."""
    return subprocess.run(
        [BIN / program, *map(str, args)],
        env=environment(**env),
        capture_output=True,
        text=True,
        timeout=PATIENCE_S,
        check=False,
    )


def reserve_port():
    """A bound socket that does not listen: a daemon can use its port, and no stranger gets it."""
    holder = socket.socket()
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind(("127.0.0.1", 0))
    return holder


def command_line(pid):
    """Empty once the process has died."""
    try:
        return os.fsdecode(Path(f"/proc/{pid}/cmdline").read_bytes()).split("\0")[:-1]
    except OSError:
        return []


def has_exited(pid):
    """Files and locks are held until the last thread is gone, which is after the command line."""
    try:
        status = Path(f"/proc/{pid}/status").read_text()
    except OSError:
        return True
    return "State:\tZ" in status and "Threads:\t1\n" in status


def flag(argv, name):
    return next((a.partition("=")[2] for a in argv if a.startswith(f"--{name}=")), "")


class Cluster:
    """Daemons go by the names of their logs, such as `storage-a1`."""

    def __init__(self, folder, *options, key=None, restart=False, **settings):
        self.folder = Path(folder)
        self.key = key
        self.env = {}
        if key:
            self.env = {"STATOR_ACCESS_KEY_ID": key[0], "STATOR_SECRET_ACCESS_KEY": key[1]}
        self.ports = [reserve_port()]
        self.options = [f"--dir={folder}", f"--port={self.ports[0].getsockname()[1]}", *options]
        self.options += [f"--set={name}={value}" for name, value in (SETTINGS | settings).items()]
        self.options += [] if restart else ["--no-restart"]
        self.dev = None
        self.children = []
        self.commands = {}

    def start(self):
        self.folder.mkdir(parents=True, exist_ok=True)
        self.dev = self.spawn("dev", [BIN / "stator", "dev", *self.options], subprocess.PIPE)
        greeting = self.dev.stdout.readline()
        assert greeting, self.log("dev")
        self.endpoint = greeting.split()[-1]
        self.port = int(self.endpoint.rpartition(":")[2])
        self.db = dynamodb(self.endpoint, self.key)
        self.commands = {name: command_line(pid) for name, pid in self.pids().items()}
        return self

    def spawn(self, name, argv, stdout=None):
        with open(self.folder / f"{name}.log", "ab") as log:
            child = subprocess.Popen(
                argv, env=environment(**self.env), stdout=stdout or log, stderr=log, text=True
            )
        self.children.append(child)
        return child

    def pids(self):
        """The living daemons. Only those that were given our folder can ever be signalled."""
        found = {}
        for pid in filter(str.isdigit, os.listdir("/proc")):
            folder = Path(flag(command_line(pid), "dir"))
            if folder.parent == self.folder:
                found[folder.name] = int(pid)
        return found

    def names(self, role="", az=""):
        return sorted(name for name in self.commands if re.match(f"{role or '.*'}-{az}", name))

    def send_signal(self, number, *names):
        pids = self.pids()
        for name in names:
            assert name in pids, f"{name} is dead; exit codes: {[c.poll() for c in self.children]}"
            os.kill(pids[name], number)
        return [pids[name] for name in names]

    def kill(self, *names, number=signal.SIGKILL):
        pids = self.send_signal(number, *names)
        wait_for(lambda: all(map(has_exited, pids)), f"{names} to exit")
        for child in self.children:
            child.poll()  # Or a long run would fill the process table with zombies.

    @contextmanager
    def frozen(self, *names):
        """Pauses those daemons for the length of a `with` block."""
        self.send_signal(signal.SIGSTOP, *names)
        try:
            yield
        finally:
            self.send_signal(signal.SIGCONT, *names)

    def revive(self, *names):
        pids = {self.spawn(name, self.commands[name]).pid for name in names}
        wait_for(lambda: pids <= {node["pid"] for node in self.nodes()}, f"{names} to rejoin")

    def add_router(self, *flags, az="b"):
        """Starts a router on a port of its own, and returns its endpoint."""
        self.ports.append(reserve_port())
        address = f"127.0.0.1:{self.ports[-1].getsockname()[1]}"
        name = f"router-{az}{len(self.ports)}"
        self.commands[name] = [
            BIN / "stator-router",
            f"--az={az}",
            f"--dir={self.folder / name}",
            f"--http={address}",
            f"--metadata={flag(self.commands['router-a1'], 'metadata')}",
            *(f"--{name}={SETTINGS[name]}" for name in ("request_timeout_ms", "queue_wait_ms")),
            *flags,
        ]
        self.revive(name)
        return f"http://{address}"

    def add_metadata(self, az):
        """Starts a daemon that no other process is told of, and returns its name and address."""
        self.ports.append(reserve_port())
        address = f"127.0.0.1:{self.ports[-1].getsockname()[1]}"
        name = f"metadata-{az}{len(self.ports)}"
        model = [
            a for a in self.commands[f"metadata-{az}1"] if not a.startswith(("--dir", "--listen"))
        ]
        self.commands[name] = [*model, f"--dir={self.folder / name}", f"--listen={address}"]
        self.revive(name)
        return name, address

    def command(self, *words):
        """Runs `stator` against this cluster, with its root key."""
        return run("stator", *words, "--endpoint", self.endpoint, **self.env)

    def status(self):
        """Empty while the router or all the metadata daemons are away."""
        result = self.command("status", "--json")
        return json.loads(result.stdout or '{"nodes": [], "partitions": []}')

    def is_safe(self):
        return self.status().get("health", {}).get("verdict") == "safe"

    def nodes(self, status=None):
        """The nodes that are up, each with its `name`."""
        names = {pid: name for name, pid in self.pids().items()}
        return [
            node | {"name": names[node["pid"]]}
            for node in (status or self.status())["nodes"]
            if node["state"] == "up" and node["pid"] in names
        ]

    def partitions(self, table):
        return [p for p in self.status()["partitions"] if p["table"] == table]

    def leaders(self, table):
        """Waits until every partition has a living leader, and returns their names."""

        def look():
            status = self.status()
            names = {node["id"]: node["name"] for node in self.nodes(status)}
            found = [names.get(p["leader"]) for p in status["partitions"] if p["table"] == table]
            return all(found) and found

        return wait_for(look, f"leaders of {table}")

    def active_autoadmin(self):
        def look():
            return [n["name"] for n in self.nodes() if n["role"] == "autoadmin" and n["active"]]

        return wait_for(look, "an active autoadmin")[0]

    def log(self, name):
        return (self.folder / f"{name}.log").read_text(errors="replace")

    def stop(self):
        """Stops gently, so that a sanitizer gets to look for leaks."""
        try:
            for child in self.children:
                child.send_signal(signal.SIGCONT)
                child.terminate()
            for child in self.children:
                child.communicate(timeout=PATIENCE_S)
        finally:
            for child in self.children:
                child.kill()
            for pid in self.pids().values():
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
            self.children = []

    def close(self):
        """Fails if any daemon crashed, whether or not a test noticed."""
        self.stop()
        for holder in self.ports:
            holder.close()
        for path in self.folder.glob("*.log"):
            text = self.log(path.stem)
            assert not CRASH_REPORT.search(text), f"{path}:\n{text}"
            assert not re.search(r"exited with status (?!0|137)", text), f"{path}:\n{text}"
