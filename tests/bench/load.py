"""Runs the load generator: `stator bench`, or its twin for etcd."""

import json
import subprocess
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from machine import Counters
from processes import BenchError

Workload = Literal[
    "fill",
    "put",
    "get",
    "ycsb-a",
    "ycsb-b",
    "tour",
    "query",
    "scan",
    "batch-get",
    "batch-put",
    "transact-get",
    "transact-put",
    "transact-put-tokenless",
    "transact-put-across",
]


@dataclass(frozen=True)
class Result:
    succeeded: int
    errors: int
    elapsed_us: int
    p50_us: int
    p90_us: int
    p99_us: int
    p999_us: int
    max_us: int
    gap_us: int
    throttled: int
    conflicts: int
    # These two are of an open loop.
    unsent: int
    goodput: int
    # These two are of the whole machine, and show a run that was disturbed from outside.
    stolen: float
    major_faults: int

    @property
    def rate(self) -> float:
        return self.succeeded * 1e6 / self.elapsed_us


@dataclass(frozen=True)
class Load:
    programs: Path
    system: Literal["stator", "etcd"]
    address: str
    keys: int
    environment: dict[str, str] = field(default_factory=dict)
    clients: int = 64
    sorted_table: str | None = None
    shows_errors: bool = True
    per_s: int | None = None
    item_bytes: int = 1024
    flags: tuple[str, ...] = ()
    https_ca: Path | None = None

    def command(self, workload: Workload, seconds: float) -> list[str]:
        if self.system == "etcd":
            command = [str(self.programs / "etcd-bench"), f"--endpoint={self.address}"]
        else:
            url = f"{'https' if self.https_ca else 'http'}://{self.address}"
            command = [str(self.programs / "stator"), "bench", f"--endpoint={url}"]
        command += [workload, "--prepared", "--json", f"--seconds={seconds}", f"--keys={self.keys}"]
        command += [f"--clients={self.clients}", f"--item-bytes={self.item_bytes}", *self.flags]
        command += [f"--table={self.sorted_table or 'bench'}"]
        command += ["--sorted"] if self.sorted_table else []
        return command + ([f"--rate={self.per_s}"] if self.per_s else [])

    def run(self, workload: Workload, seconds: float = 0) -> Result:
        """With no time given, all but `fill` and `tour` send one request a client."""
        trust = {"STATOR_HTTPS_CA": str(self.https_ca)} if self.https_ca else {}
        before = Counters.now()
        done = subprocess.run(
            self.command(workload, seconds),
            env=self.environment | trust,
            stdout=subprocess.PIPE,
            stderr=None if self.shows_errors else subprocess.DEVNULL,
            text=True,
            check=False,
        )
        if not done.stdout:
            raise BenchError(f"the load generator exited with status {done.returncode}")
        after = Counters.now()
        return Result(
            **json.loads(done.stdout),
            stolen=(after.stolen_ticks - before.stolen_ticks) / max(after.ticks - before.ticks, 1),
            major_faults=after.major_faults - before.major_faults,
        )

    def fill(self) -> Result:
        if (result := self.run("fill")).errors > 0:
            raise BenchError("the table could not be filled")
        return result
