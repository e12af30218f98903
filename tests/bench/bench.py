"""Measures Stator, beside etcd or against itself, and fails if it misses a target."""

import argparse
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from capacity import measure_capacity
from expiry import measure_expiry
from feed import measure_feed
from heat import measure_heat
from items import measure_items
from overload import measure_overload
from pages import measure_pages
from processes import BenchError
from regions import measure_regions
from restart import measure_restart
from restore import measure_restore
from scale import measure_scale
from security import measure_security
from speed import measure_speed
from tables import measure_tables
from transactions import measure_transactions

PARTS = {
    "speed": measure_speed,
    "scale": measure_scale,
    "items": measure_items,
    "pages": measure_pages,
    "feed": measure_feed,
    "expiry": measure_expiry,
    "transactions": measure_transactions,
    "tables": measure_tables,
    "capacity": measure_capacity,
    "overload": measure_overload,
    "heat": measure_heat,
    "restore": measure_restore,
    "restart": measure_restart,
    "security": measure_security,
    "regions": measure_regions,
}
# While a file system discards the blocks of an earlier run's data, every sync waits.
DISCARD_S = 5


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    parser.add_argument("part", nargs="?", choices=PARTS, help="run only this part")
    parser.add_argument("--seconds", type=float, default=15, help="length of each timed run (15)")
    parser.add_argument("--keys", type=int, default=50_000, help="items, all put first (50000)")
    parser.add_argument("--tables", type=int, default=2500, help="tables to create (2500)")
    parser.add_argument("--sizes-mb", type=int, nargs=2, default=(100, 1024), help="for `restore`")
    parser.add_argument("--build", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--plot", type=Path, help="an SVG file for `speed` to draw")
    parser.add_argument("--cgroup", type=Path, help="an empty memory cgroup for `scale` to limit")
    parser.add_argument("--nginx", help=argparse.SUPPRESS)
    parser.add_argument("--etcd", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if not (options.seconds > 0 and options.keys > 0 and options.tables > 0):
        parser.error("--seconds, --keys and --tables must be above 0")
    kind = subprocess.check_output(["stat", "-f", "-c", "%T", options.build], text=True).strip()
    if kind in ("tmpfs", "ramfs"):
        parser.error(f"a sync costs nothing on {kind}; set STATOR_BUILD_DIR to a folder on a disk")
    return options


def main() -> int:
    options = parse_options()
    # Unwind as on Ctrl-C, which stops the clusters.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    folder = Path(tempfile.mkdtemp(prefix="bench-", dir=options.build))
    try:
        checks = []
        for part in [options.part] if options.part else PARTS:
            (folder / part).mkdir()
            os.sync()
            time.sleep(DISCARD_S)
            checks += PARTS[part](options, folder / part)
    except (BenchError, subprocess.CalledProcessError, KeyboardInterrupt) as error:
        print(f"bench: {str(error) or 'interrupted'}; the logs are in {folder}", file=sys.stderr)
        return 2
    print(f"\n{'':40}{'measured':>10}{'target':>12}")
    for check in checks:
        verdict = "ok" if check.met else "MISSED"
        print(f"{check.name:40}{check.measured:>10}{check.target:>12}  {verdict}")
    if not all(check.met for check in checks):
        print(f"\nThe data and logs are in {folder}.")
        return 1
    shutil.rmtree(folder)
    return 0


if __name__ == "__main__":
    sys.exit(main())
