"""Peak memory on large models, long loops, writing the generated suite, and the overhead of a node and of a call.

Usage: scaling.py [OTHER], where OTHER is the path of a second `assay` to measure beside this one.
"""

import signal
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
from common import ASSAY, best_seconds, cost_of, print_heading, print_row, programs
from harness import OFFICIAL, parse

import onnx_assay

MB = 1e6
INSERTIONS, TIMEOUT = 20_000, 60


def peak_megabytes(model: Path) -> float:
    return cost_of(ASSAY, "run", model, "--seed", 0, "--out", model.parent).megabytes


def large_weights(folder: Path) -> None:
    layers, width, rows = 16, 8192, 64
    body = "\n".join(f"x{i + 1} = MatMul(x{i}, w{i})" for i in range(layers))
    model = parse(f"g (float[{rows},{width}] x0) => (x{layers}) {{ {body} }}")
    chunk = (np.random.default_rng(0).normal(size=(width // 64, width)) / width**0.5).astype(np.float32).tobytes()
    with (folder / "weights.bin").open("wb") as file:
        for i in range(layers):
            tensor = model.graph.initializer.add(name=f"w{i}", data_type=1, dims=[width, width], data_location=1)
            tensor.external_data.add(key="location", value="weights.bin")
            tensor.external_data.add(key="offset", value=str(file.tell()))
            file.writelines([chunk] * 64)
    onnx.save(model, folder / "model.onnx")
    allowed = (layers * width * width * 4 + 2 * 2 * rows * width * 8) / MB + 200
    print_row("4.3 GB of external weights", round(peak_megabytes(folder / "model.onnx")), round(allowed))
    (folder / "weights.bin").unlink()


def large_image(folder: Path) -> None:
    source = "g (float[1,16,2048,2048] x, float[16,16,3,3] w) => (y) { y = Conv<pads = [1, 1, 1, 1]>(x, w) }"
    onnx.save(parse(source), folder / "model.onnx")
    print_row(
        "Conv over 16 x 2048 x 2048",
        round(peak_megabytes(folder / "model.onnx")),
        round(2 * 2 * 16 * 2048**2 * 8 / MB + 200),
    )


def seconds_for_loop(count: int) -> float:
    source = """g (int64 n, float x) => (y, all) {
      y, all = Loop(n, , x) <body = b (int64 i, bool go, float v) => (bool on, float w, float each) {
        on = Less(i, n)
        half = Mul(v, x)
        w = Add(half, x)
        each = Sub(w, v)
      }>
    }"""
    model = onnx_assay.Model(parse(source).SerializeToString())
    return best_seconds(lambda: model.run({"n": np.int64(count), "x": np.float32(0.5)}))


def front_insertions(label: str, binary: str, folder: Path) -> None:
    source = """g (int64 n, float x) => (length) {
      none = SequenceEmpty()
      all = Loop(n, , none) <body = b (int64 i, bool go, seq(float) old) => (bool on, seq(float) new) {
        on = Identity(go)
        front = Constant<value_int = 0>()
        new = SequenceInsert(old, x, front)
      }>
      length = SequenceLength(all)
    }"""
    onnx.save(parse(source), folder / "model.onnx")
    command = [binary, "run", folder / "model.onnx", "--input", f"n={folder}/n.npy", "--seed", 0]
    costs = []
    for count in (INSERTIONS, 10 * INSERTIONS):
        np.save(folder / "n.npy", np.int64(count))
        costs.append(cost_of(*command, "--out", folder / label, statuses=(0, -signal.SIGALRM), timeout=TIMEOUT))
    cells = [f"more than {TIMEOUT}" if cost.status else cost.seconds for cost in costs]
    print_row(label, *cells, "" if costs[1].status else costs[1].seconds / costs[0].seconds)


def generation(label: str, binary: str, out: Path) -> None:
    cost = cost_of(binary, "generate", "--out", out)
    cases = len(list(out.glob("*/test_*")))
    print_row(label, cases, cost.seconds, cost.user, cost.system, cost.seconds / cases * 1e6)


def main(binaries: dict[str, str], folder: Path) -> None:
    print_heading("Memory", "Peak, MB", "Weights + 2 x activations in float64 + 200, MB")
    large_weights(folder)
    large_image(folder)

    print_heading("Inserting at the front of a sequence", f"{INSERTIONS} items, s", "Ten times as many, s", "Ratio")
    for label, binary in binaries.items():
        front_insertions(label, binary, folder)

    print_heading("`assay generate` on disk", "Cases", "Seconds", "User, s", "System, s", "Microseconds for a case")
    for label, binary in binaries.items():
        generation(label, binary, folder / label / "generated")

    print_heading("Overhead", "Microseconds")
    print_row("A scalar node in a Loop", seconds_for_loop(100000) / 400000 * 1e6)
    evaluator = onnx_assay.ReferenceEvaluator(str(OFFICIAL / "node/test_add/model.onnx"))
    feeds = dict.fromkeys("xy", np.ones((3, 4, 5), np.float32))
    print_row(
        "A call from Python on one node", best_seconds(lambda: [evaluator.run(None, feeds) for _ in range(1000)]) * 1e3
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(programs(sys.argv[1] if sys.argv[1:] else None), Path(scratch))
