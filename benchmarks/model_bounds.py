"""How sound and how sharp the goldens of real models are: scripts/bench model_bounds [--backend NAME]... CASE...

Each CASE is a folder with model.onnx and one or more data sets of inputs. It is given 16, constant and padded ones
among them. Honest backends must then pass its golden, and onnxruntime must fail it with one middle node scaled.
The benchmarks' environment lacks OpenVINO, tract and OpenCV, so `--python` must name an interpreter that has them.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from common import ASSAY, ROOT, print_heading, print_row

Feeds = dict[str, Any]
DATA_SETS = 16
TORCH = f"python:{ROOT}/benchmarks/torch_backend.py"
BACKENDS = {
    "plain": ["onnxruntime", "--backend-option", "optimization_level=disable"],
    # Without this entry, its 8-bit products saturate on processors that lack VNNI.
    "optimized": ["onnxruntime", "--backend-option", "session.x64quantprecision=1"],
    "pytorch": [TORCH],
    "winograd": [TORCH, "--backend-option", "winograd=4"],
    "openvino": ["openvino"],
    "tract": ["tract"],
    "opencv": ["opencv"],
}
INSTALLED = ["plain", "optimized", "pytorch", "winograd"]
PLACES = [0.4, 0.5, 0.6]
SCALES = [1e-5, 1.5e-5, 2e-5, 3e-5, 1e-4, 5e-3, 0.01, 0.015, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 1.0]


def read_feeds(folder: Path) -> Feeds:
    tensors = [onnx.load_tensor(str(folder / f"input_{i}.pb")) for i in range(len(list(folder.glob("input_*.pb"))))]
    return {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in tensors}


def other_images(x: Any) -> list[Any]:
    half, framed = x.copy(), np.full_like(x, -2)
    half[..., x.shape[-1] // 2 :] = 0
    framed[..., 56:-56, :] = x[..., 56:-56, :]
    ramp = np.linspace(-2, 2, x.size, dtype=x.dtype).reshape(x.shape)
    noise = np.random.default_rng(0).uniform(-1, 1, x.shape).astype(x.dtype)
    return [*(np.full_like(x, level) for level in (0, 1, -2, 0.37)), half, framed, ramp, noise]


def other_text(feeds: Feeds, seed: int) -> Feeds:
    """Every third is one token repeated, and every second is padded."""
    random = np.random.default_rng(seed)
    ids = random.integers(1000, 20000, feeds["input_ids"].shape if seed % 3 else 1) + 0 * feeds["input_ids"]
    lengths = random.integers(1, ids.shape[1] + 1, (len(ids), 1)) if seed % 2 else ids.shape[1]
    mask = (np.arange(ids.shape[1]) < lengths) + 0 * ids
    is_decoder = any(name.startswith("past") for name in feeds)
    return feeds | ({"input_ids": ids} if is_decoder else {"input_ids": ids * mask, "attention_mask": mask})


def data_sets(case: Path) -> list[Feeds]:
    sets = [read_feeds(folder) for folder in sorted(case.glob("test_data_set_*"))]
    if "input_ids" in sets[0]:
        return sets + [other_text(sets[seed % len(sets)], seed) for seed in range(DATA_SETS - len(sets))]
    ((name, x),) = sets[0].items()
    return sets + [{name: image} for image in other_images(x)]


def make_golden(case: Path, sets: list[Feeds], out: Path) -> Path:
    source = out / "inputs" / case.name
    for k, feeds in enumerate(sets):
        (source / f"test_data_set_{k}").mkdir(parents=True)
        for i, (name, x) in enumerate(feeds.items()):
            onnx.save_tensor(onnx.numpy_helper.from_array(x, name), str(source / f"test_data_set_{k}/input_{i}.pb"))
    for file in case.glob("model.onnx*"):
        subprocess.run(["cp", file, source], check=True)
    subprocess.run([ASSAY, "golden", source, "--out", out], check=True, stdout=subprocess.DEVNULL)
    return out / case.name


def verdict(golden: Path, backend: list[str], python: str) -> dict[str, Any]:
    out = golden.parent / "run"
    command = [ASSAY, "test", str(golden), "--python", python, "--out", str(out), "--backend", *backend]
    done = subprocess.run(command, check=False, capture_output=True, text=True)
    # The results would be those of the run before.
    if done.returncode > 1:
        sys.exit(done.stderr)
    (case,) = json.loads((out / "results.json").read_text())["cases"]
    return dict(case)


def least_failing_scale(golden: Path, place: float) -> object:
    def passes(scale: float) -> bool:
        backend = [f"python:{ROOT}/benchmarks/scaling_backend.py", "--backend-option", f"scale={scale}"]
        outcome = verdict(golden, [*backend, "--backend-option", f"place={place}"], sys.executable)["outcome"]
        assert outcome in ("pass", "mismatch"), outcome
        return bool(outcome == "pass")

    low, high = 0, len(SCALES)
    while low < high:
        low, high = (middle + 1, high) if passes(SCALES[middle := (low + high) // 2]) else (low, middle)
    return SCALES[low] if low < len(SCALES) else "none"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="+", type=Path, metavar="CASE")
    parser.add_argument("--backend", action="append", choices=BACKENDS, help="plain and optimized are onnxruntime")
    parser.add_argument("--python", default=sys.executable, help="the interpreter that has the backends")
    parser.add_argument("--no-faults", action="store_true", help="only run the honest backends")
    arguments = parser.parse_args()
    names = arguments.backend or INSTALLED
    print_heading("Model", *names, "Least scale caught in three middle nodes")
    alarms = []
    for case in arguments.cases:
        with tempfile.TemporaryDirectory() as scratch:
            sets = data_sets(case)
            golden = make_golden(case, sets, Path(scratch) / "all")
            results = {name: verdict(golden, BACKENDS[name], arguments.python) for name in names}
            alarms += [
                f"{case.name}, {name}: {r['message']}"
                for name, r in results.items()
                if r["outcome"] not in ("pass", "refused")
            ]
            scales = "not tried"
            if not arguments.no_faults:
                first = make_golden(case, sets[:1], Path(scratch) / "first")
                scales = ", ".join(str(least_failing_scale(first, place)) for place in PLACES)
            print_row(case.name, *(result["outcome"] for result in results.values()), scales)
    print("", *alarms, sep="\n")


if __name__ == "__main__":
    main()
