"""What the benchmarks share."""

import subprocess
import time
from collections.abc import Callable, Container
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
ASSAY = str(ROOT / "build/bin/assay")
MODELS = ROOT / ".deps/models"
PYTHON = str(ROOT / ".deps/env/bin/python")

# A child inherits its parent's peak memory, so a small process starts the command. A worker of `assay` counts only if
# `assay` waits for it.
LAUNCHER = """
import os, resource, signal, sys, time
timeout, memory_limit, *command = sys.argv[1:]
start = time.perf_counter()
if os.fork() == 0:
    signal.alarm(int(timeout))
    if int(memory_limit):
        resource.setrlimit(resource.RLIMIT_DATA, (int(memory_limit),) * 2)
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    os.execv(command[0], command)
_, status, usage = os.wait3(0)
seconds = time.perf_counter() - start
print(os.waitstatus_to_exitcode(status), seconds, usage.ru_utime, usage.ru_stime, usage.ru_maxrss * 1024 / 1e6)
"""


@dataclass
class Cost:
    status: int  # negative if a signal ended the process
    seconds: float
    user: float
    system: float
    megabytes: float  # the peak of the largest process


def cost_of(
    *command: object, repeats: int = 1, statuses: Container[int] = (0,), timeout: int = 0, memory_limit: int = 0
) -> Cost:
    """The quickest of several runs of a command, which must end with one of `statuses`. A limit of 0 means none."""
    launcher = [PYTHON, "-S", "-c", LAUNCHER, *map(str, (timeout, memory_limit, *command))]
    costs = []
    for _ in range(repeats):
        status, *figures = subprocess.check_output(launcher, text=True).split()
        assert int(status) in statuses, f"{command} ended with status {status}"
        costs.append(Cost(int(status), *map(float, figures)))
    return min(costs, key=lambda cost: cost.seconds)


def programs(other: str | None) -> dict[str, str]:
    """This build of `assay`, and the one to compare it with, if any."""
    return {"this": ASSAY} | ({"other": other} if other else {})


def best_seconds(work: Callable[[], object], budget: float = 1.0, least: int = 3) -> float:
    """The quickest of as many runs as fit the budget: noise only ever adds time."""
    best, runs, deadline = float("inf"), 0, time.perf_counter() + budget
    while runs < least or time.perf_counter() < deadline:
        start = time.perf_counter()
        work()
        best, runs = min(best, time.perf_counter() - start), runs + 1
    return best


def print_row(*cells: object) -> None:
    print(
        "| " + " | ".join(f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in cells) + " |", flush=True
    )


def print_heading(*cells: str) -> None:
    print()
    print_row(*cells)
    print("|---" * len(cells) + "|")
