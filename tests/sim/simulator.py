"""Runs the simulator, as it was built or with a fault planted in a copy of one source file."""

import json
import os
import re
import shlex
import subprocess
from collections import Counter
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("STATOR_BUILD_DIR", ROOT / "build")).resolve()
SIMULATOR = BUILD / "bin/stator-sim"


def seeds(span):
    return ("--seeds", str(span))


def scenario(name, seed=1):
    return ("--scenario", name, str(seed))


def outage(seed, nodes):
    return ("--outage", str(seed), "--nodes", str(nodes))


def run(arguments, program=SIMULATOR):
    return subprocess.run([program, *arguments], capture_output=True, text=True, check=False)


@cache
def run_once(arguments):
    """A seed repeats exactly, so the tests can share each run of the sound build."""
    return run(arguments)


def check_passes(arguments):
    """Returns what the sound build printed."""
    result = run_once(arguments)
    print(result.stdout, end="")
    assert result.returncode == 0, f"the sound build fails {shlex.join(arguments)}: {result.stderr}"
    return result.stdout


def check_fails(program, runs, complaint=""):
    """A faulty build fails one of `runs` with `complaint`, a pattern. The sound build passes that
    same run, or the fault would not be shown to be the cause.

    Returns the errors that the faulty build printed."""
    for arguments in runs:
        result = run(arguments, program)
        print(f"with the fault, {shlex.join(arguments)}: {result.stderr or 'passes'}")
        if result.returncode != 0 and re.search(complaint, result.stderr):
            check_passes(arguments)
            return result.stderr
    raise AssertionError("no seed noticed the fault")


def check_that_damage_strikes(name):
    """Most seeds lose a disk and rot something, and the rarer things are not long in coming.

    Returns what the seeds printed."""
    seeds_with, output = Counter(), ""
    for seed in range(1, 81):
        printed = check_passes(scenario(name, seed))
        output += printed
        counts = re.search(r"checked through (.*)", printed)[1].split(", ")
        for number, kind in (count.split(" ", 1) for count in counts):
            seeds_with[kind] += number != "0"
        if seed >= 16 and all(seeds_with.values()):
            break
    assert all(seeds_with.values()), seeds_with
    assert seeds_with["lost disks"] > seed / 2, (seed, seeds_with)
    assert seeds_with["rotten WALs"] + seeds_with["rotten items"] == seed, (seed, seeds_with)
    return output


def build_with_fault(folder, path, sound, faulty):
    pattern = r"\s+".join(map(re.escape, sound.split()))
    text, count = re.subn(pattern, faulty, (ROOT / path).read_text())
    assert count == 1, f"{path} no longer has the code that this fault replaces"
    source, faulty_object, program = (str(folder / name) for name in ("a.c", "a.o", "sim"))
    Path(source).write_text(text)

    commands = json.loads((BUILD / "compile_commands.json").read_text())
    command = shlex.split(next(c["command"] for c in commands if c["file"] == str(ROOT / path)))
    compiler = command[: command.index("-o")]
    options = ["-w", "-iquote", (ROOT / path).parent, "-c", source, "-o", faulty_object]
    subprocess.run([*compiler, *options], cwd=BUILD, check=True)

    # An object that comes first on the link line keeps its namesake in the libraries out.
    steps = subprocess.check_output(["ninja", "-t", "commands", "stator-sim"], cwd=BUILD, text=True)
    link = shlex.split(steps.splitlines()[-1].split("&&")[1])
    link[link.index("-o") + 1] = program
    subprocess.run([link[0], faulty_object, *link[1:]], cwd=BUILD, check=True)
    return program
