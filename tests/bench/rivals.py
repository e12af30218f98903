"""nginx with a fixed reply, as the ceiling of HTTP here, and Dynoxide, an emulator."""

import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from etcd_cluster import free_addresses
from processes import running, wait_for

NGINX_CONFIG = """
daemon off;
worker_processes {workers};
pid nginx.pid;
events {{ worker_connections 4096; }}
http {{
    access_log off;
    keepalive_requests 1000000000;
    {folders}
    server {{
        listen {address} reuseport;
        return 200 '{reply}';
    }}
}}
"""


def await_listener(name: str, address: str) -> str:
    host, port = address.split(":")

    def listens() -> bool:
        with socket.socket() as probe:
            return probe.connect_ex((host, int(port))) == 0

    wait_for(name, listens)
    return address


@contextmanager
def nginx(program: str, folder: Path) -> Iterator[str]:
    [address] = free_addresses(1)
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    folders = " ".join(f"{kind}_temp_path nginx-temp;" for kind in kinds)
    config = folder / "nginx.conf"
    config.write_text(
        NGINX_CONFIG.format(
            workers=os.cpu_count(), folders=folders, address=address, reply="x" * 1024
        )
    )
    command = [program, "-p", str(folder), "-c", str(config), "-e", "stderr"]
    with running(command, {}, folder / "nginx.log"):
        yield await_listener("nginx", address)


@contextmanager
def dynoxide(program: str, folder: Path) -> Iterator[str]:
    [address] = free_addresses(1)
    host, port = address.split(":")
    command = [program, f"--host={host}", f"--port={port}", f"--db-path={folder}/dynoxide.db"]
    with running(command, {}, folder / "dynoxide.log"):
        yield await_listener("Dynoxide", address)
