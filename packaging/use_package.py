"""Uses the installed package through each part of its native module, and says what it ran on."""

import platform
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np
import onnx
from onnx.reference.op_run import OpRun

import onnx_assay

SOURCE = '<ir_version: 10, opset_import: ["": 21]> g (float[2] x) => (float[2] y) { y = Neg(x) }'
# In a process of its own, because an earlier C++ exception hides a clash of two unwinders.
EXITS_DURING_A_RUN = """
import sys, threading, time, onnx_assay
def repeat(model):
    while True:
        model.run({"x": [1, 2]})
threading.Thread(target=repeat, args=[onnx_assay.Model(sys.stdin.buffer.read())], daemon=True).start()
time.sleep(0.1)
"""


class Neg(OpRun):
    def _run(self, x: Any) -> Any:
        return (x + x,)


def main() -> None:
    model, x = onnx.parser.parse_model(SOURCE), np.array([1, -2], np.float32)
    for feed in x, x.astype(ml_dtypes.bfloat16):
        assert onnx_assay.ReferenceEvaluator(model).run(None, {"x": feed})[0].tolist() == [-1, 2]
    assert onnx_assay.ReferenceEvaluator(model, new_ops=[Neg]).run(None, {"x": x})[0].tolist() == [2, -4]
    assert onnx_assay.compare(x, x) is None and onnx_assay.compare(x, -x)
    assert onnx_assay.check_against_bounds(model.SerializeToString(), {"x": x}, [x])
    try:
        onnx_assay.Model(b"<html>")
    except onnx_assay.InvalidError:
        pass
    else:
        raise AssertionError("a web page was taken for a model")
    with tempfile.TemporaryDirectory() as scratch:
        assert onnx_assay.golden(model, out=scratch)["cases"] == 1
        assert onnx_assay.run_suite(scratch, backend="python:onnx_assay.backend")["counts"]["passing"] == 1
        Path(scratch, "skips.yaml").write_text("format: 1\nentries:\n  - {tests: [test_a], status: disabled}\n")
        assert onnx_assay.Manifest([Path(scratch, "skips.yaml")]).classify("test_a", "error")["class"] == "disabled"
    subprocess.run([sys.executable, "-c", EXITS_DURING_A_RUN], input=model.SerializeToString(), check=True)
    module = Path(onnx_assay._native.__file__).name
    print(f"CPython {platform.python_version()}, {module}, onnx {onnx.__version__}, numpy {np.__version__}")


if __name__ == "__main__":
    main()
