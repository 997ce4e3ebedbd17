"""Whole models, beside PyTorch in float64 and onnx.reference, on each instruction set that the processor has."""

import argparse
import json
import multiprocessing
import os
import statistics
import subprocess
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import torch
import zoo
from common import ASSAY, MODELS, ROOT, best_seconds, print_heading, print_row
from onnx.reference import ReferenceEvaluator

# What holds us, PyTorch's own kernels, MKL and oneDNN to an instruction set. Each reads it when it starts.
LIMITS = {
    "avx2": {"ATEN_CPU_CAPABILITY": "avx2", "MKL_ENABLE_INSTRUCTIONS": "AVX2", "ONEDNN_MAX_CPU_ISA": "AVX2"},
    "avx512": {"ATEN_CPU_CAPABILITY": "avx512"},
}


def time_assay(program: str, path: Path, expected: np.ndarray) -> float:
    with tempfile.TemporaryDirectory() as out:
        command = [
            program,
            "run",
            str(path),
            "--input",
            f"x={path.with_suffix('.npy')}",
            "--repeat",
            "12",
            "--out",
            out,
        ]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        got = onnx.numpy_helper.to_array(onnx.load_tensor(Path(out, "output_0.pb")))
        np.testing.assert_allclose(got, expected, atol=1e-3 * np.abs(expected).max())
        return float(min(json.loads(Path(out, "run.json").read_text())["run_seconds"]))


def time_reference(path: Path) -> float | None:
    evaluator, feeds = ReferenceEvaluator(str(path)), {"x": np.load(path.with_suffix(".npy"))}
    try:
        return best_seconds(lambda: evaluator.run(None, feeds), least=1)
    except Exception:
        return None


def time_pytorch(name: str) -> tuple[float, np.ndarray]:
    module, x = zoo.build(name)
    module, x = module.double(), x.double()
    with torch.inference_mode():
        return best_seconds(lambda: module(x), 1.5), module(x).numpy()


def draw_chart(ratios: dict[str, dict[str, float]]) -> None:
    from matplotlib import pyplot

    names = list(next(iter(ratios.values())))
    figure, axes = pyplot.subplots(figsize=(7, 0.26 * len(ratios) * len(names) + 1), layout="constrained")
    height = 0.8 / len(ratios)
    for i, (label, values) in enumerate(ratios.items()):
        bars = axes.barh(np.arange(len(names)) + i * height, list(values.values()), height, label=label)
        axes.bar_label(bars, fmt="%.2fx", padding=3)
    axes.set_yticks(np.arange(len(names)) + 0.4 - height / 2, names)
    axes.axvline(1, color="#616a75", linewidth=1)
    axes.invert_yaxis()
    axes.legend(frameon=False)
    axes.spines[["top", "right"]].set_visible(False)
    axes.set_xlabel("Speed over PyTorch in float64")
    figure.savefig(ROOT / "build/speed.png", dpi=110)


def measure(names: list[str], other: str | None, is_quick: bool) -> dict[str, float]:
    """Prints a table, and gives our speed over PyTorch for each model."""
    ratios: dict[str, dict[str, float]] = {"PyTorch float64": {}}
    ratios |= ({} if is_quick else {"onnx.reference": {}}) | ({"the other assay": {}} if other else {})
    peers = (cell for peer in ratios for cell in (f"{peer}, s", "Ratio"))
    print_heading(f"Model, on {os.environ['ASSAY_ISA']}", "assay, s", *peers)
    for name in names:
        path = zoo.export(name, MODELS)
        pytorch, expected = time_pytorch(name)
        time.sleep(0.3)  # until its threads have stopped spinning
        ours = time_assay(ASSAY, path, expected)
        seconds = {
            "PyTorch float64": pytorch,
            "the other assay": time_assay(other, path, expected) if other else None,
            "onnx.reference": None if is_quick else time_reference(path),
        }
        cells: list[object] = []
        for peer, found in ratios.items():
            if theirs := seconds[peer]:
                found[name] = theirs / ours
            cells += [theirs, found[name]] if theirs else ["cannot run it", ""]
        print_row(name, ours, *cells)
    means = (statistics.geometric_mean(found.values()) if found else "" for found in ratios.values())
    print_row("Geometric mean", "", *(cell for mean in means for cell in ("", mean)))
    return ratios["PyTorch float64"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=list(zoo.MODELS))
    parser.add_argument("--other", help="a second assay to measure beside this one")
    parser.add_argument("--quick", action="store_true", help="skip onnx.reference")
    arguments = parser.parse_args()
    ratios = {}
    sets = ["avx512", "avx2"] if torch.backends.cpu.get_cpu_capability() == "AVX512" else ["avx2"]
    for chosen in [os.environ["ASSAY_ISA"]] if "ASSAY_ISA" in os.environ else sets:
        os.environ.update(LIMITS[chosen], ASSAY_ISA=chosen)
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
            ratios[chosen] = fresh.submit(measure, arguments.models, arguments.other, arguments.quick).result()
    draw_chart(ratios)


if __name__ == "__main__":
    main()
