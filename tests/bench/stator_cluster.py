"""A `stator dev` cluster with a root key, and what the benchmark asks of it."""

import json
import os
import secrets
import signal
import subprocess
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import boto3
from botocore.config import Config
from processes import BenchError, bytes_stored, running, status_number, wait_for

from load import Load

ROOT_KEY = {"STATOR_ACCESS_KEY_ID": "bench", "STATOR_SECRET_ACCESS_KEY": secrets.token_hex(20)}
# The default of request_window_s.
REQUEST_WINDOW_S = 30
# Longer than a node idles before it starts a checkpoint.
REST_S = 3
RESTING_BYTES_MAX = 2**18


@dataclass(frozen=True)
class Stator:
    programs: Path
    pid: int
    endpoint: str

    def load(self, keys: int) -> Load:
        return Load(self.programs, "stator", self.endpoint.removeprefix("http://"), keys, ROOT_KEY)

    def status(self) -> dict[str, Any]:
        """Without the ledger's partitions."""
        command = [str(self.programs / "stator"), "status", "--json", "--endpoint", self.endpoint]
        status: dict[str, Any] = json.loads(subprocess.check_output(command, env=ROOT_KEY))
        status["partitions"] = [p for p in status["partitions"] if p["table"] != "!ledger"]
        return status

    def client(self) -> Any:
        return boto3.client(
            "dynamodb",
            endpoint_url=self.endpoint,
            region_name="us-east-1",
            aws_access_key_id=ROOT_KEY["STATOR_ACCESS_KEY_ID"],
            aws_secret_access_key=ROOT_KEY["STATOR_SECRET_ACCESS_KEY"],
            config=Config(proxies={}, defaults_mode="legacy"),
        )

    def create_table(
        self,
        name: str = "bench",
        *,
        sort_key: bool = False,
        units: tuple[int, int] | None = None,
        extras: dict[str, Any] | None = None,
    ) -> None:
        keys = {"pk": "HASH", "sk": "RANGE"} if sort_key else {"pk": "HASH"}
        capacity: dict[str, Any] = {"BillingMode": "PAY_PER_REQUEST"}
        if units:
            provision = {"ReadCapacityUnits": units[0], "WriteCapacityUnits": units[1]}
            capacity = {"ProvisionedThroughput": provision}
        client = self.client()
        definition = {
            "TableName": name,
            "KeySchema": [{"AttributeName": key, "KeyType": kind} for key, kind in keys.items()],
            "AttributeDefinitions": [{"AttributeName": key, "AttributeType": "S"} for key in keys],
        }
        client.create_table(**definition | capacity | (extras or {}))
        wait_for(
            "the table",
            lambda: client.describe_table(TableName=name)["Table"]["TableStatus"] == "ACTIVE",
        )

    def wait_until_whole(self, dead_pid: int | None = None) -> None:
        def is_whole() -> bool:
            status = self.status()
            return all(partition["leader"] for partition in status["partitions"]) and all(
                node["state"] == "up" and node["pid"] != dead_pid for node in status["nodes"]
            )

        wait_for("every node to be up and every partition led", is_whole)

    def storage_pids(self) -> list[int]:
        return [node["pid"] for node in self.status()["nodes"] if node["role"] == "storage"]

    def wait_until_rested(self) -> None:
        """Writes leave work behind: their outcomes expire, and checkpoints follow."""
        pids = self.storage_pids()

        def is_resting() -> bool:
            before = sum(map(bytes_stored, pids))
            time.sleep(REST_S)
            return sum(map(bytes_stored, pids)) - before < RESTING_BYTES_MAX

        time.sleep(REQUEST_WINDOW_S)
        wait_for("the disk to rest", is_resting)

    def ballots(self) -> dict[str, int]:
        return {partition["id"]: partition["ballot"] for partition in self.status()["partitions"]}

    def pids(self) -> list[int]:
        return [self.pid, *(node["pid"] for node in self.status()["nodes"])]

    def resident_mb(self) -> float:
        """Pages that the processes share, such as libraries, count once for each."""
        return sum(status_number(pid, "VmRSS") for pid in self.pids()) / 1024

    def kill_leader(self) -> int:
        """Kills the node that leads the most partitions, and returns its pid."""
        status = self.status()
        leads = Counter(partition["leader"] for partition in status["partitions"])
        pid: int = max(status["nodes"], key=lambda node: leads[node["id"]])["pid"]
        if status_number(pid, "PPid") != self.pid:
            raise BenchError(f"process {pid} is not one of this cluster's")
        os.kill(pid, signal.SIGKILL)
        return pid


@contextmanager
def stator_cluster(
    programs: Path, folder: Path, *flags: str, keyless: bool = False
) -> Iterator[Stator]:
    command = [str(programs / "stator"), "dev", "--port=0", "--limits=hardware", *flags]
    key = {} if keyless else ROOT_KEY
    folder.mkdir(parents=True, exist_ok=True)
    with running([*command, f"--dir={folder}/stator"], key, folder / "stator.log") as dev:
        assert dev.stdout is not None
        announcement = dev.stdout.readline()
        if not announcement:
            raise BenchError("stator dev did not start")
        yield Stator(programs, dev.pid, announcement.split()[-1])
