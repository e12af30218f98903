"""What checking signatures, HTTPS and mutual TLS each cost in throughput."""

import argparse
import os
import socket
import subprocess
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from statistics import median

from report import Check, at_least, none, show, show_heading, unchecked
from stator_cluster import stator_cluster

from load import Load, Result, Workload

SIGNED_RATIO_MIN = 0.9
ROUNDS = 7
WORKLOADS: dict[Workload, str] = {"get": "GetItem", "put": "PutItem"}

Round = dict[str, Result]


def start_loads(options: argparse.Namespace, folder: Path, stack: ExitStack) -> dict[str, Load]:
    """The generator always signs, so the comparison with `unchecked` is of the router's share."""
    programs, tls = options.build / "bin", folder / "tls"
    command = [str(programs / "stator"), "init", f"--certificates={tls}"]
    subprocess.run(command, env={}, stdout=subprocess.DEVNULL, check=True)

    def start(name: str, *settings: str, keyless: bool = False) -> Load:
        flags = [f"--set={setting}" for setting in settings]
        stator = stack.enter_context(
            stator_cluster(programs, folder / name, *flags, keyless=keyless)
        )
        stator.create_table()
        load = stator.load(options.keys)
        show(f"fill, {name}", load.fill())
        return load

    def start_with_https(name: str, *settings: str) -> tuple[Load, Load]:
        # A socket that is bound and does not listen keeps the port for the router.
        holder = stack.enter_context(socket.socket())
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{holder.getsockname()[1]}"
        files = [f"https_cert={tls}/https/tls.crt", f"https_key={tls}/https/tls.key"]
        plain = start(name, f"https={address}", *files, *settings)
        return plain, replace(plain, address=address, https_ca=tls / "https/ca.crt")

    peers = [f"tls_{kind}={tls}/peer/tls.{end}" for kind, end in [("cert", "crt"), ("key", "key")]]
    loads = {"unchecked": start("unchecked", keyless=True)}
    loads["signed"], loads["HTTPS"] = start_with_https("signed")
    _, loads["all TLS"] = start_with_https("mutual", *peers, f"tls_ca={tls}/peer/ca.crt")
    return loads


def measure_round(loads: dict[str, Load], workload: Workload, seconds: float, turn: int) -> Round:
    """Every other round runs backwards, so that no load always follows the same one."""
    names = list(loads)[:: -1 if turn % 2 else 1]
    return {n: show(f"{WORKLOADS[workload]}, {n}", loads[n].run(workload, seconds)) for n in names}


def judge(operation: str, rounds: list[Round]) -> list[Check]:
    def ratio(name: str, base: str) -> float:
        return median(each[name].rate / each[base].rate for each in rounds)

    return [
        at_least(
            f"{operation} signed, to unchecked", ratio("signed", "unchecked"), SIGNED_RATIO_MIN
        ),
        unchecked(f"{operation} over HTTPS, to signed", ratio("HTTPS", "signed")),
        unchecked(f"{operation} with all TLS, to signed", ratio("all TLS", "signed")),
        none(f"Errors in {operation}", sum(r.errors for each in rounds for r in each.values())),
    ]


def measure_security(options: argparse.Namespace, folder: Path) -> list[Check]:
    print(f"\n{options.keys:,} items of 1 KB, 64 requests in flight, {os.cpu_count()} cores\n")
    show_heading()
    checks = []
    with ExitStack() as stack:
        loads = start_loads(options, folder, stack)
        os.sync()
        for workload, operation in WORKLOADS.items():
            seconds = options.seconds / ROUNDS
            rounds = [measure_round(loads, workload, seconds, turn) for turn in range(ROUNDS)]
            checks += judge(operation, rounds)
    return checks
