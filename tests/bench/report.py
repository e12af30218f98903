"""Measurements as they are printed, and the targets that they are held to."""

from dataclasses import dataclass

from load import Result


@dataclass(frozen=True)
class Check:
    name: str
    measured: str
    target: str
    met: bool


def at_least(name: str, ratio: float, target: float) -> Check:
    return Check(name, f"{ratio:.2f}x", f">= {target}x", ratio >= target)


def at_most(name: str, ratio: float, target: float) -> Check:
    return Check(name, f"{ratio:.2f}x", f"<= {target}x", ratio <= target)


def within(name: str, ratio: float, percent: int = 5) -> Check:
    return Check(name, f"{ratio:.3f}x", f"1x +- {percent}%", abs(ratio - 1) <= percent / 100)


def unchecked(name: str, ratio: float) -> Check:
    return Check(name, f"{ratio:.2f}x", "none", True)


def noted(name: str, value: float, unit: str) -> Check:
    return Check(name, f"{value:.1f} {unit}", "none", True)


def under(name: str, value: float, target: int, unit: str) -> Check:
    return Check(name, f"{value:.1f} {unit}", f"< {target} {unit}", value < target)


def none(name: str, count: int) -> Check:
    return Check(name, str(count), "0", count == 0)


def show_heading() -> None:
    waits = f"{'p50 ms':>9}{'p99 ms':>9}{'max ms':>9}"
    print(f"{'':28}{'per second':>10}{waits}{'errors':>8}{'stolen':>8}{'faults':>8}")


def show(name: str, result: Result) -> Result:
    waits = "".join(f"{us / 1000:9.2f}" for us in (result.p50_us, result.p99_us, result.max_us))
    machine = f"{result.stolen:8.0%}{result.major_faults:8}"
    print(f"{name:28}{result.rate:10,.0f}{waits}{result.errors:8}{machine}", flush=True)
    return result
