"""What `assay diff` costs on onnxruntime: beside a whole `assay run`, and as the number of nodes grows.

Usage: diagnosis.py [OTHER], where OTHER is the path of a second `assay` to measure beside this one.
"""

import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx
import real_models
import transformers
import zoo
from common import MODELS, PYTHON, cost_of, print_heading, print_row, programs
from harness import parse
from language_model import PROMPT, REPOSITORY

NODES, REPEATS = 10_000, 3


def chain(count: int, folder: Path) -> Path:
    body = "\n".join(f"x{i + 1} = {('Sin', 'Neg', 'Cos', 'Abs')[i % 4]}(x{i})" for i in range(count))
    onnx.save(parse(f"g (float[4] x0) => (float[4] x{count}) {{ {body} }}"), folder / f"chain{count}.onnx")
    return folder / f"chain{count}.onnx"


def subjects(folder: Path) -> Iterator[tuple[str, list[object]]]:
    resnet = zoo.export("ResNet-50", MODELS)
    yield "ResNet-50", [resnet, "--input", f"x={resnet.with_suffix('.npy')}"]
    text = {"input_ids": np.array([PROMPT]), "attention_mask": np.ones((1, len(PROMPT)), np.int64)}
    load = transformers.AutoModelForCausalLM.from_pretrained
    flags: list[object] = [real_models.exported(REPOSITORY, lambda *a, **k: load(*a, **k).float(), text)]
    for name, array in text.items():
        np.save(folder / f"{name}.npy", array)
        flags += ["--input", f"{name}={folder / name}.npy"]
    yield f"SmolLM2-135M, {len(PROMPT)} tokens", flags
    for count in (NODES, 10 * NODES):
        yield f"{count} nodes", [chain(count, folder), "--seed", 0]


def main(binaries: dict[str, str], folder: Path) -> None:
    print_heading(
        "Model", "assay", "diff, s", "User, s", "System, s", "Peak, MB", "Time over a run's", "Memory over a run's"
    )
    seconds = {}
    for name, flags in subjects(folder):
        for label, binary in binaries.items():
            run = cost_of(binary, "run", *flags, "--out", folder / label / "run", repeats=REPEATS)
            backend = ["--backend", "onnxruntime", "--python", PYTHON]
            diff = cost_of(binary, "diff", *flags, *backend, "--out", folder / label / "diff", repeats=REPEATS)
            seconds[name, label] = diff.seconds
            ratios = diff.seconds / run.seconds, diff.megabytes / run.megabytes
            print_row(name, label, diff.seconds, diff.user, diff.system, round(diff.megabytes), *ratios)
    print_heading("assay", "Time for ten times the nodes")
    for label in binaries:
        print_row(label, seconds[f"{10 * NODES} nodes", label] / seconds[f"{NODES} nodes", label])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(programs(sys.argv[1] if sys.argv[1:] else None), Path(scratch))
