"""What the benchmarks share."""

import time
from collections.abc import Callable
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
ASSAY = str(ROOT / "build/bin/assay")
MODELS = ROOT / ".deps/models"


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
