"""Whole models, beside PyTorch in float64 and onnx.reference. Arguments choose models; --quick skips the latter."""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import onnx
import torch
import zoo
from common import ASSAY, MODELS, ROOT, best_seconds, print_heading, print_row
from onnx.reference import ReferenceEvaluator


def time_assay(path: Path, expected: np.ndarray) -> float:
    with tempfile.TemporaryDirectory() as out:
        command = [ASSAY, "run", str(path), "--input", f"x={path.with_suffix('.npy')}", "--repeat", "12", "--out", out]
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


def draw_chart(ratios: dict[str, float]) -> None:
    from matplotlib import pyplot

    figure, axes = pyplot.subplots(figsize=(7, 0.36 * len(ratios) + 1), layout="constrained")
    axes.bar_label(axes.barh(list(ratios), list(ratios.values()), color="#2563c4"), fmt="%.2fx", padding=3)
    axes.axvline(1, color="#616a75", linewidth=1)
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    axes.set_xlabel("Speed over PyTorch in float64")
    figure.savefig(ROOT / "build/speed.png", dpi=110)


def main() -> None:
    over_pytorch: dict[str, float] = {}
    over_reference = []
    print_heading("Model", "assay, s", "PyTorch float64, s", "Ratio", "onnx.reference, s", "Ratio")
    for name in [word for word in sys.argv[1:] if word != "--quick"] or zoo.MODELS:
        path = zoo.export(name, MODELS)
        pytorch, expected = time_pytorch(name)
        time.sleep(0.3)  # until its threads have stopped spinning
        ours = time_assay(path, expected)
        reference = None if "--quick" in sys.argv else time_reference(path)
        over_pytorch[name] = pytorch / ours
        over_reference += [reference / ours] if reference else []
        print_row(name, ours, pytorch, pytorch / ours, reference or "not run", reference / ours if reference else "")
    mean_over_reference = statistics.geometric_mean(over_reference) if over_reference else ""
    print_row("Geometric mean", "", "", statistics.geometric_mean(over_pytorch.values()), "", mean_over_reference)
    draw_chart(over_pytorch)


if __name__ == "__main__":
    main()
