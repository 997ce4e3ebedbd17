"""The official cases outside `real` as whole processes, beside ONNX's own runner; and the cost of starting up."""

import json
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import onnx
from common import ASSAY, PYTHON, ROOT, best_seconds, print_heading, print_row

OFFICIAL = Path(onnx.__file__).parent / "backend/test/data"
KINDS = ["node", "simple", "pytorch-converted", "pytorch-operator"]


def run_under_onnx_runner(name: str) -> None:
    """Prints the names of the cases that pass."""
    import onnx.backend.test

    class Reference:
        def __init__(self, model: onnx.ModelProto, device: str) -> None:
            from onnx.reference import ReferenceEvaluator

            self.evaluator = ReferenceEvaluator(model)
            constants = {tensor.name for tensor in model.graph.initializer}
            self.names = [value.name for value in model.graph.input if value.name not in constants]

        def run(self, inputs: list[Any]) -> Any:
            return self.evaluator.run(None, dict(zip(self.names, inputs, strict=False)))

    reference = SimpleNamespace(prepare=Reference, supports_device=lambda device: device == "CPU")
    backend: Any = reference if name == "onnx.reference" else __import__("onnxruntime.backend").backend
    passed = []
    for group, tests in onnx.backend.test.BackendTest(backend).test_cases.items():
        for test in unittest.defaultTestLoader.loadTestsFromTestCase(tests) if "Real" not in group else []:
            result = test.run() if test.id().endswith("_cpu") else None  # type: ignore[union-attr,call-arg]
            if result and result.wasSuccessful() and not result.skipped:
                passed.append(test.id().rpartition(".")[2].removesuffix("_cpu"))  # type: ignore[union-attr]
    print(json.dumps(passed))


def timed(*command: str) -> tuple[float, str]:
    printed = []
    seconds = best_seconds(lambda: printed.append(subprocess.run(command, capture_output=True, text=True).stdout))
    return seconds, printed[-1]


def main(out: str) -> None:
    suites = [str(OFFICIAL / kind) for kind in KINDS]
    print_heading(
        "Official cases", "Under ONNX's runner, s", "Passed", "assay test, s", "Passed", "Lost", "Speed ratio"
    )
    for peer, backend in [("onnx.reference", "reference"), ("onnxruntime", "onnxruntime")]:
        theirs, printed = timed(PYTHON, __file__, peer)
        passed_there = set(json.loads(printed.splitlines()[-1]))
        manifest = str(ROOT / f"manifests/lists/{backend}.yaml")
        ours, _ = timed(ASSAY, "test", *suites, "--backend", backend, "--manifest", manifest, "--out", out)
        cases = json.loads(Path(out, "results.json").read_text())["cases"]
        passed = {case["name"] for case in cases if case["outcome"] == "pass"}
        print_row(
            f"{peer} there, {backend} here",
            theirs,
            len(passed_there),
            ours,
            len(passed),
            len(passed_there - passed),
            theirs / ours,
        )
    print_heading("Start-up", "ms")
    print_row("assay run on one node", 1000 * timed(ASSAY, "run", str(OFFICIAL / "node/test_add"), "--out", out)[0])


if __name__ == "__main__":
    if len(sys.argv) > 1:
        run_under_onnx_runner(sys.argv[1])
    else:
        with tempfile.TemporaryDirectory() as scratch:
            main(scratch)
