"""The kernel's counts of time that a hypervisor took, and of pages that had to be read in."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Counters:
    ticks: int
    stolen_ticks: int
    major_faults: int

    @classmethod
    def now(cls) -> "Counters":
        # From user to steal. The guests' columns that follow are counted in those already.
        ticks = [int(column) for column in Path("/proc/stat").read_text().split()[1:9]]
        events = dict(line.split() for line in Path("/proc/vmstat").read_text().splitlines())
        return cls(sum(ticks), ticks[-1], int(events["pgmajfault"]))
