"""Starting, awaiting and stopping the benchmark's own processes."""

import os
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

WAIT_S_MAX = 30

T = TypeVar("T")


class BenchError(Exception):
    """The benchmark could not take a measurement."""


@contextmanager
def running(
    command: list[str], environment: dict[str, str], log: Path
) -> Iterator[subprocess.Popen[str]]:
    """Runs `command` until the block ends, with its stdout in a pipe and its stderr in `log`."""
    with (
        log.open("a") as errors,
        subprocess.Popen(
            command, env=environment, stdout=subprocess.PIPE, stderr=errors, text=True
        ) as process,
    ):
        try:
            yield process
        finally:
            process.terminate()
            try:
                process.wait(WAIT_S_MAX)
            except subprocess.TimeoutExpired:
                process.kill()


def wait_for(what: str, probe: Callable[[], T | None], seconds: int = WAIT_S_MAX) -> T:
    deadline = time.monotonic() + seconds
    while not (found := probe()):
        if time.monotonic() > deadline:
            raise BenchError(f"waited {seconds} s for {what}")
        time.sleep(0.05)
    return found


def status_number(pid: int, field: str) -> int:
    """A number from /proc/PID/status; sizes are in KB."""
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(f"{field}:"))


def stat_number(pid: int, field: int) -> int:
    """From /proc/PID/stat, numbered as in proc(5)."""
    return int(Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[field - 3])


def cpu_seconds(pid: int) -> float:
    """User and system time, of all its threads."""
    return (stat_number(pid, 14) + stat_number(pid, 15)) / os.sysconf("SC_CLK_TCK")


def major_faults(pid: int) -> int:
    return stat_number(pid, 12)


def bytes_stored(pid: int) -> int:
    return int(Path(f"/proc/{pid}/io").read_text().split("\nwrite_bytes:")[1].split()[0])


def ms_since(started_s: float) -> float:
    return (time.monotonic() - started_s) * 1000
