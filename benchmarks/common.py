"""What the benchmarks share."""

import time
from collections.abc import Callable
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
ASSAY = str(ROOT / "build/bin/assay")
MODELS = ROOT / ".deps/models"


def best_seconds(work: Callable[[], object], budget: float = 1.0, least: int = 3) -> float:
    """The quickest of as many runs as fit the budget: noise only ever adds time."""
    times: list[float] = []
    while len(times) < least or sum(times) < budget:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def print_row(*cells: object) -> None:
    print(
        "| " + " | ".join(f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in cells) + " |", flush=True
    )


def print_heading(*cells: str) -> None:
    print()
    print_row(*cells)
    print("|---" * len(cells) + "|")
