"""How memory and time grow with the job, and what a node and a call cost."""

import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx
from common import ASSAY, best_seconds, print_heading, print_row
from harness import OFFICIAL, parse

import onnx_assay

MB = 1e6


def peak_megabytes(model: Path) -> float:
    # A small launcher, since a child starts with its parent's peak.
    command = ["/bin/sh", "-c", 'exec "$@"', "-", ASSAY, "run", str(model), "--seed", "0", "--out", str(model.parent)]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return usage.ru_maxrss * 1024 / MB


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


def chain(count: int) -> Callable[[], object]:
    body = "\n".join(f"x{i + 1} = Neg(x{i})" for i in range(count))
    source = parse(f"g (float x0) => (x{count}) {{ {body} }}").SerializeToString()
    return lambda: onnx_assay.Model(source).run({"x0": np.float32(1)})


def loop(count: int) -> Callable[[], object]:
    source = """g (int64 n, float x) => (y, all) {
      y, all = Loop(n, , x) <body = b (int64 i, bool go, float v) => (bool on, float w, float each) {
        on = Less(i, n)
        half = Mul(v, x)
        w = Add(half, x)
        each = Sub(w, v)
      }>
    }"""
    model = onnx_assay.Model(parse(source).SerializeToString())
    return lambda: model.run({"n": np.int64(count), "x": np.float32(0.5)})


def front_insertions(count: int) -> Callable[[], object]:
    source = """g (int64 n, float x) => (length) {
      none = SequenceEmpty()
      all = Loop(n, , none) <body = b (int64 i, bool go, seq(float) old) => (bool on, seq(float) new) {
        on = Identity(go)
        front = Constant<value_int = 0>()
        new = SequenceInsert(old, x, front)
      }>
      length = SequenceLength(all)
    }"""
    model = onnx_assay.Model(parse(source).SerializeToString())
    return lambda: model.run({"n": np.int64(count), "x": np.float32(0.5)})


def generation(folder: Path) -> None:
    before, started = os.times(), time.perf_counter()
    subprocess.run([ASSAY, "generate", "--out", str(folder)], check=True, stdout=subprocess.DEVNULL)
    seconds, after = time.perf_counter() - started, os.times()
    user, system = after.children_user - before.children_user, after.children_system - before.children_system
    print_row("`assay generate` on disk", len(list(folder.glob("*/test_*"))), seconds, user, system)


def cases(count: int, folder: Path) -> Callable[[], object]:
    for i in range(count):
        shutil.copytree(OFFICIAL / "node/test_add", folder / f"{count}/case_{i}")
    command = [ASSAY, "test", str(folder / str(count)), "--out", str(folder / "out")]
    return lambda: subprocess.run(command, check=True, stdout=subprocess.DEVNULL)


def main(folder: Path) -> None:
    print_heading("Memory", "Peak, MB", "Weights + 2 x activations in float64 + 200, MB")
    large_weights(folder)
    large_image(folder)

    print_heading("Ten times the", "From, s", "To, s", "Ratio")
    jobs: dict[str, tuple[Callable[[int], Callable[[], object]], int]] = {
        "nodes, loading included": (chain, 5000),
        "iterations": (loop, 20000),
        "insertions at the front of a sequence": (front_insertions, 20000),
        "cases": (lambda count: cases(count, folder), 1000),
    }
    for name, (job, count) in jobs.items():
        small, large = best_seconds(job(count), 0.5), best_seconds(job(10 * count), 0.5)
        print_row(f"{name} ({count})", small, large, large / small)

    print_heading("Job", "Cases", "Seconds", "User, s", "System, s")
    generation(folder / "generated")

    print_heading("Overhead", "Microseconds")
    print_row("A scalar node in a Loop", best_seconds(loop(100000)) / 400000 * 1e6)
    evaluator = onnx_assay.ReferenceEvaluator(str(OFFICIAL / "node/test_add/model.onnx"))
    feeds = dict.fromkeys("xy", np.ones((3, 4, 5), np.float32))
    print_row(
        "A call from Python on one node", best_seconds(lambda: [evaluator.run(None, feeds) for _ in range(1000)]) * 1e3
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
