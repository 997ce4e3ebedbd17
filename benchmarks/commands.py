"""Times every command and Python call at a usual size and at ten times it, each beside a peer or a lower limit."""

import argparse
import contextlib
import json
import shlex
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import onnx
import onnx.reference
import onnxruntime
from common import ASSAY, PYTHON, ROOT, best_seconds, cost_of, print_heading, print_row
from harness import FAULTY, OFFICIAL, parse, read_tensor
from onnx.reference.op_run import OpRun
from workloads import WRITERS

import onnx_assay

Work = Callable[[], object]
# A job and the peer or lower limit that it is measured beside. Each is a name in CALLS or a command line, in which a
# command before a semicolon only prepares the folder that it names last.
Row = tuple[str, str]
OUT, MODEL = Path("assay-out"), "case/model.onnx"
WORDS = {
    "assay": [ASSAY],
    "pytest": [PYTHON, "-B", "-m", "pytest", "-q", "-p", "no:cacheprovider"],
    "FAULTY": [FAULTY],
}
ENVIRONMENT = ["/usr/bin/env", 'FAULTS={"Softmax": "scaled"}', f"PYTHONPATH={ROOT}/build/python"]


def present_size() -> int:
    return int(Path("size").read_text())


def feeds() -> dict[str, Any]:
    return {"x": np.load("x.npy")}


def on_onnxruntime(pattern: str) -> Work:
    def work() -> None:
        for model in Path().glob(pattern):
            session = onnxruntime.InferenceSession(model)
            for data_set in model.parent.glob("test_data_set_*"):
                inputs = enumerate(session.get_inputs())
                session.run(None, {value.name: read_tensor(data_set / f"input_{i}.pb") for i, value in inputs})

    return work


def reading(*folders: str) -> Work:
    return lambda: [path.read_bytes() for folder in folders for path in Path(folder).rglob("*.*")]


def copying(folder: object) -> Work:
    return lambda: shutil.copytree(str(folder), tempfile.mkdtemp(dir="."), dirs_exist_ok=True)


def evaluating(package: Any, **options: Any) -> Work:
    model, given = onnx.load(MODEL), feeds()
    return lambda: package.ReferenceEvaluator(model).run(None, given, **options)


def with_new_op(package: Any) -> Work:
    class Sigmoid(OpRun):
        def _run(self, x: Any) -> tuple[Any]:
            return (1 / (1 + np.exp(-x)),)

    model, given = onnx.load(MODEL), feeds()
    return lambda: package.ReferenceEvaluator(model, new_ops=[Sigmoid]).run(None, given)


def looping(package: Any) -> Work:
    source = """g (int64 n, bool c, float[1] x) => (y, all) { y, all = Loop(n, c, x) <body =
      b (int64 i, bool go, float[1] v) => (bool on, float[1] w, float[1] each) {
        on = Identity(go)  w = Cos(v)  each = Sub(w, v)
      }> }"""
    evaluator = package.ReferenceEvaluator(parse(source))
    given = {"n": np.array(present_size()), "c": np.array(True), "x": np.ones(1, np.float32)}
    return lambda: evaluator.run(None, given)


def for_each_node(run: Callable[[onnx.NodeProto, Any], object]) -> Work:
    node, x = onnx.helper.make_node("Abs", ["x"], ["y"]), np.ones(4, np.float32)
    return lambda: [run(node, x) for _ in range(present_size())]


def comparing(compare: Callable[[Any, Any], object]) -> Work:
    want = feeds()["x"]
    got = np.nextafter(want, np.inf)
    return lambda: compare(got, want)


def checking_bounds() -> Work:
    model, given = Path(MODEL).read_bytes(), feeds()
    outputs = list(onnxruntime.InferenceSession(model).run(None, given))
    return lambda: onnx_assay.check_against_bounds(model, given, outputs)


def classifying() -> Work:
    tests = json.loads(Path("results.json").read_text())["cases"]

    def work() -> object:
        manifest = onnx_assay.Manifest(["skips.json"])
        return [manifest.classify(test["name"], test["outcome"]) for test in tests]

    return work


# Each prepares the work that is timed.
CALLS: dict[str, Callable[[], Work]] = {
    "onnxruntime": lambda: on_onnxruntime(MODEL),
    "onnxruntime on each": lambda: on_onnxruntime("suite/*/model.onnx"),
    "onnx.reference": lambda: evaluating(onnx.reference),
    "onnx.reference's new_ops": lambda: with_new_op(onnx.reference),
    "onnx.reference's Loop": lambda: looping(onnx.reference),
    "onnx.reference's node": lambda: for_each_node(
        lambda node, x: onnx.reference.ReferenceEvaluator(node).run(None, {"x": x})
    ),
    "numpy.allclose": lambda: comparing(np.allclose),
    "reading the suite": lambda: reading("suite"),
    "reading both suites": lambda: reading("suite", "next"),
    "copying what it writes": lambda: copying("made"),
    "copying the official suite": lambda: copying(OFFICIAL),
    "json.loads": lambda: lambda: json.loads(Path("results.json").read_bytes()),
    "ElementTree.parse": lambda: lambda: ElementTree.parse("junit.xml"),
    "ReferenceEvaluator": lambda: evaluating(onnx_assay),
    "ReferenceEvaluator, intermediate": lambda: evaluating(onnx_assay, intermediate=True),
    "ReferenceEvaluator, new_ops": lambda: with_new_op(onnx_assay),
    "ReferenceEvaluator, Loop": lambda: looping(onnx_assay),
    "Model": lambda: lambda: onnx_assay.Model(MODEL).run(feeds()),
    "backend.run_model": lambda: lambda: onnx_assay.backend.run_model(onnx.load(MODEL), feeds()),
    "backend.run_node": lambda: for_each_node(lambda node, x: onnx_assay.backend.run_node(node, [x])),
    "compare": lambda: comparing(onnx_assay.compare),
    "compare, ulp": lambda: comparing(lambda got, want: onnx_assay.compare(got, want, "ulp")),
    "check_against_bounds": checking_bounds,
    "Manifest.classify": classifying,
    # All the commands as functions share one wrapper. These return the most data through it.
    "run_suite": lambda: lambda: onnx_assay.run_suite("suite"),
    "diff": lambda: lambda: onnx_assay.diff(onnx.load(MODEL), against="renamed.onnx", input=feeds()),
}

RUN, TEST, TEST_ORT = "assay run case", "assay test suite", "assay test suite --backend onnxruntime"
ONE_MODEL = [
    (RUN, "onnxruntime"),
    ("assay test case", RUN),
    ("assay test case --compare bound", RUN),
    ("assay golden case", RUN),
    ("assay golden case --intermediates --format npz", RUN),
    ("assay diff case --backend onnxruntime", "assay test case --backend onnxruntime"),
    (f"assay diff {MODEL} --dump dump --input x=x.npy", RUN),
    ("assay diff case --against renamed.onnx", RUN),
    ("assay reduce case --backend FAULTY --out assay-out", "assay test case --backend FAULTY"),
    ("ReferenceEvaluator", "onnx.reference"),
    ("Model", "onnxruntime"),
    ("check_against_bounds", "Model"),
]
# By workload and its usual size.
TABLE: dict[tuple[str, int], list[Row]] = {
    ("nodes", 1000): [
        *ONE_MODEL,
        ("ReferenceEvaluator, intermediate", "onnx.reference"),
        ("ReferenceEvaluator, new_ops", "onnx.reference's new_ops"),
        ("backend.run_model", "onnx.reference"),
        ("diff", "assay diff case --against renamed.onnx"),
    ],
    ("elements", 100_000): [
        *ONE_MODEL,
        ("assay golden case --format c", RUN),
        ("assay golden case --out goldens; assay golden --check goldens", RUN),
        ("compare", "numpy.allclose"),
        ("compare, ulp", "numpy.allclose"),
    ],
    ("data sets", 50): [
        ("assay test case", "onnxruntime"),
        ("assay golden case", "assay test case"),
        ("assay diff case --backend onnxruntime", "assay test case --backend onnxruntime"),
        ("assay reduce case --backend FAULTY --out assay-out", "assay test case --backend FAULTY"),
    ],
    ("cases", 300): [
        (TEST, "reading the suite"),
        (TEST_ORT, "onnxruntime on each"),
        ("assay test suite --compare bound", TEST),
        ("assay manifest init --backend onnxruntime --suite suite", TEST_ORT),
        ("assay triage skips.json --backend onnxruntime --suite suite", TEST_ORT),
        ("assay suite list suite", "reading the suite"),
        ("assay suite diff suite next --manifest skips.json", "reading both suites"),
        ("assay ops --coverage suite", "reading the suite"),
        ("assay golden suite", TEST),
        ("assay golden suite --format npz", TEST),
        ("assay golden suite --format c", TEST),
        ("assay golden suite --out goldens; assay golden --check goldens", TEST),
        ("run_suite", TEST),
    ],
    ("JSON cases", 200): [
        ("assay golden kernels --format json", "assay golden kernels"),
        ("assay golden kernels --format json --out filled; assay golden --check filled", "assay golden kernels"),
    ],
    ("results", 3000): [
        ("assay classify results.json --manifest skips.json", "json.loads"),
        ("assay classify junit.xml --manifest skips.jsonc", "ElementTree.parse"),
        ("assay report results.json", "json.loads"),
        ("assay triage skips.json --results results.json", "json.loads"),
        ("assay triage skips.jsonc --results results.json", "json.loads"),
        ("assay manifest init results.json", "json.loads"),
        ("assay manifest convert skips.jsonc", "assay --version"),
        ("assay manifest explain test_abs --manifest skips.jsonc", "assay --version"),
        ("Manifest.classify", "json.loads"),
        ("pytest -p onnx_assay.pytest_plugin --assay-manifest skips.json", "pytest"),
    ],
    ("rounds", 1): [
        (
            "assay generate --op Gemm --rounds SIZE --out made; assay generate --op Gemm --rounds SIZE",
            "copying what it writes",
        ),
    ],
    ("graphs", 200): [
        ("assay generate --graphs SIZE --out suite; assay generate --graphs SIZE", TEST),
        ("assay hunt --backend reference --graphs SIZE", "assay generate --graphs SIZE"),
        (
            "assay hunt --backend onnxruntime --graphs SIZE --timeout 1",
            f"assay generate --graphs SIZE --out suite; {TEST_ORT}",
        ),
    ],
    ("repeats", 200): [
        ("ReferenceEvaluator, Loop", "onnx.reference's Loop"),
        ("backend.run_node", "onnx.reference's node"),
    ],
}
# These have no input whose size could vary.
FIXED = [
    ("assay ops", "assay --version"),
    (f"assay suite export --python {PYTHON} --out assay-out", "copying the official suite"),
]


def seconds_of_command(line: str) -> float:
    known = WORDS | {"SIZE": [str(present_size())]}
    words = [part for word in shlex.split(line) for part in known.get(word, [word])]
    shutil.rmtree(OUT, ignore_errors=True)
    return cost_of(*ENVIRONMENT, *words, statuses=(0, 1)).seconds


def seconds_of(job: str) -> float:
    if job in CALLS:
        return best_seconds(CALLS[job](), budget=0.1, least=2)
    preparation, _, line = job.rpartition("; ")
    if preparation and not Path(preparation.split()[-1]).exists():
        seconds_of_command(preparation)
    first = seconds_of_command(line)
    return min(first, seconds_of_command(line)) if first < 0.3 else first


def measure(workload: str, size: int, rows: list[Row]) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        Path("size").write_text(str(size))
        if workload in WRITERS:
            WRITERS[workload](size)
        return {job: seconds_of(job) for job in dict.fromkeys(job for row in rows for job in row)}


def label(job: str) -> str:
    return job if job in CALLS else f"`{job.rpartition('; ')[2].replace(PYTHON, 'PYTHON')}`"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="only the rows whose job or workload has them all: golden elements")
    parser.add_argument("--scale", type=int, default=1, help="multiplies every size")
    arguments = parser.parse_args()
    onnxruntime.set_default_logger_severity(3)

    def chosen(rows: list[Row], workload: str) -> list[Row]:
        return [row for row in rows if all(word in f"{label(row[0])} {workload}" for word in arguments.words)]

    for (workload, usual), listed in TABLE.items():
        if not (rows := chosen(listed, workload)):
            continue
        size = usual * arguments.scale
        small, large = measure(workload, size, rows), measure(workload, 10 * size, rows)
        print_heading(
            f"{size:,} {workload}", "Seconds", "At ten times", "Ratio", "Beside", "Time over that", "At ten times"
        )
        for job, peer in rows:
            growth, over = large[job] / small[job], (small[job] / small[peer], large[job] / large[peer])
            print_row(label(job), small[job], large[job], growth, label(peer), *over)
    if rows := chosen(FIXED, "fixed"):
        seconds = measure("fixed", 1, rows)
        print_heading("Of a fixed size", "Seconds", "Beside", "Time over that")
        for job, peer in rows:
            print_row(label(job), seconds[job], label(peer), seconds[job] / seconds[peer])


if __name__ == "__main__":
    main()
