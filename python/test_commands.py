import numpy as np
import pytest
from harness import parse

import onnx_assay

X = np.float32([1, -2])
MODEL = parse("g (float[2] x) => (float[2] y) { t = Neg(x)\n y = Relu(t) }")
FORGETS_RELU = """
import onnx.reference
from onnx.reference.op_run import OpRun
class Relu(OpRun):
    def _run(self, x):
        return (x - 1,)
class prepare:
    def __init__(self, model, *_, **__):
        self.evaluator = onnx.reference.ReferenceEvaluator(model, new_ops=[Relu])
    def run(self, inputs):
        feeds = inputs if isinstance(inputs, dict) else dict(zip(self.evaluator.input_names, inputs))
        return self.evaluator.run(None, feeds)
"""


def test_golden_returns_what_it_wrote_and_what_it_found(tmp_path):
    made = onnx_assay.golden(MODEL, input={"x": X}, out=tmp_path)
    golden = {"name": "model", "folder": str(tmp_path / "model"), "judged": 1, "notes": []}
    assert made == {"ok": True, "cases": 1, "goldens": [golden]}
    clean = {"ok": True, "compared": 1, "wrong": [], "stale": [], "unjudged": [], "failed": []}
    assert onnx_assay.golden(tmp_path, check=True) == clean
    output = tmp_path / "model/test_data_set_0/output_0.pb"
    output.write_bytes(output.read_bytes().replace(np.float32(2).tobytes(), np.float32(3).tobytes()))
    checked = onnx_assay.golden(tmp_path, check=True)
    assert (checked["ok"], len(checked["wrong"]), len(checked["stale"])) == (False, 1, 1)


def test_reduce_returns_the_reduced_case(tmp_path, monkeypatch):
    (tmp_path / "forgets_relu.py").write_text(FORGETS_RELU)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    reduced = onnx_assay.reduce(MODEL, tmp_path / "small", backend="python:forgets_relu")
    want = {"ok": True, "folder": str(tmp_path / "small"), "outcome": "mismatch", "nodes": 1, "ops": ["Relu"]}
    assert {key: reduced[key] for key in want} == want


ENDLESS = 'Loop("", t, t) <body = b (int64 i, bool c, bool v) => (bool c, bool v) {}>'


@pytest.mark.parametrize(
    ("call", "flags", "error"),
    [
        ("Neg(absent)", {}, onnx_assay.InvalidError),
        ("Neg(x)", {"no_such_flag": 1}, onnx_assay.InvalidError),
        ("my.Unknown(x)", {}, onnx_assay.UnsupportedError),
        ("Expand(x, huge)", {}, onnx_assay.LimitError),
        (ENDLESS, {"timeout": 0.02}, onnx_assay.LimitError),
    ],
)
def test_a_command_raises_the_class_that_fits(tmp_path, call, flags, error):
    constants = "<bool t = {1}, int64[2] huge = {1000000000000, 2}>"
    model = parse(f"g (float[2] x) => (y) {constants} {{ y = {call} }}", header=', "my": 1')
    with pytest.raises(error):
        onnx_assay.golden(model, out=tmp_path, **flags)
    if not flags:
        with pytest.raises(error):
            onnx_assay.reduce(model, tmp_path / "small", backend="reference")
