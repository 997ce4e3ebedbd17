"""How sound and how sharp the goldens of real models are: scripts/bench model_bounds CASE...

Each CASE is a folder with model.onnx and one or more data sets of inputs. It is given 16, constant and padded ones
among them. Honest backends must then pass its golden, and onnxruntime must fail it with one middle node scaled.
"""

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
    "onnxruntime, plain": ["onnxruntime", "--backend-option", "optimization_level=disable"],
    "optimized": ["onnxruntime"],
    "OpenVINO": ["openvino"],
    "PyTorch": [TORCH],
    "Winograd": [TORCH, "--backend-option", "winograd=4"],
}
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


def verdict(golden: Path, backend: list[str]) -> dict[str, Any]:
    out = golden.parent / "run"
    command = [ASSAY, "test", str(golden), "--python", sys.executable, "--out", str(out), "--backend", *backend]
    subprocess.run(command, check=False, stdout=subprocess.DEVNULL)
    (case,) = json.loads((out / "results.json").read_text())["cases"]
    return dict(case)


def least_failing_scale(golden: Path, place: float) -> object:
    def passes(scale: float) -> bool:
        backend = [f"python:{ROOT}/benchmarks/scaling_backend.py", "--backend-option", f"scale={scale}"]
        outcome = verdict(golden, [*backend, "--backend-option", f"place={place}"])["outcome"]
        assert outcome in ("pass", "mismatch"), outcome
        return bool(outcome == "pass")

    low, high = 0, len(SCALES)
    while low < high:
        low, high = (middle + 1, high) if passes(SCALES[middle := (low + high) // 2]) else (low, middle)
    return SCALES[low] if low < len(SCALES) else "none"


def main() -> None:
    print_heading("Model", *BACKENDS, "Least scale caught in three middle nodes")
    alarms = []
    for case in map(Path, sys.argv[1:]):
        with tempfile.TemporaryDirectory() as scratch:
            sets = data_sets(case)
            golden = make_golden(case, sets, Path(scratch) / "all")
            results = {name: verdict(golden, backend) for name, backend in BACKENDS.items()}
            alarms += [
                f"{case.name}, {name}: {r['message']}"
                for name, r in results.items()
                if r["outcome"] not in ("pass", "refused")
            ]
            first = make_golden(case, sets[:1], Path(scratch) / "first")
            scales = ", ".join(str(least_failing_scale(first, place)) for place in PLACES)
            print_row(case.name, *(result["outcome"] for result in results.values()), scales)
    print("", *alarms, sep="\n")


if __name__ == "__main__":
    main()
