import subprocess
import sys
import unittest

import ml_dtypes
import numpy as np
import onnx
import onnx.backend.test
import pytest
from harness import ROOT, parse, write_manifest, write_neg_case
from one_node import assert_same
from onnx import helper
from onnx.reference.op_run import OpRun

import onnx_assay
from onnx_assay import ReferenceEvaluator

X = np.float32([1, -2])
MODEL = parse("g (float[2] x) => (float[2] y) { t = Neg(x)\n y = Relu(t) }")
Y = np.float32([0, 2])


def test_it_takes_what_onnx_takes(tmp_path):
    onnx.save(MODEL, tmp_path / "m.onnx")
    for source in (MODEL, MODEL.SerializeToString(), str(tmp_path / "m.onnx"), tmp_path / "m.onnx"):
        evaluator = ReferenceEvaluator(source)
        assert (evaluator.input_names, evaluator.output_names, evaluator.opsets) == (["x"], ["y"], {"": 21})
        assert_same(evaluator.run(None, {"x": X}), [Y])
    assert_same(ReferenceEvaluator(MODEL.graph, opsets={"": 21}).run(["t", "y"], {"x": X}), [-X, Y])
    assert ReferenceEvaluator(MODEL).run(None, {"x": X}, intermediate=True).keys() == {"", "x", "t", "y"}
    small = X.astype(ml_dtypes.bfloat16)
    assert_same(ReferenceEvaluator(MODEL.graph.node[0]).run(None, {"x": small[::-1]}), [-small[::-1]])


def test_a_function_takes_attributes_at_run_time():
    function = onnx.parser.parse_function(
        '<domain: "my", opset_import: ["": 21]> Leaky <slope> (x) => (y) { y = LeakyRelu<alpha: float = @slope>(x) }'
    )
    assert_same(ReferenceEvaluator(function).run(None, {"x": X}, attributes={"slope": 0.5}), [np.float32([1, -1])])


def test_a_function_takes_an_array_as_a_tensor_attribute():
    function = onnx.parser.parse_function(
        '<domain: "my", opset_import: ["": 21]> Fixed <v> () => (y) { y = Constant<value: tensor = @v>() }'
    )
    assert_same(ReferenceEvaluator(function).run(None, {}, attributes={"v": X}), [X])


def test_a_node_of_another_domain_has_its_newest_version():
    node = helper.make_node("LabelEncoder", ["x"], ["y"], domain="ai.onnx.ml", keys_floats=[1.0], values_int64s=[4])
    assert_same(ReferenceEvaluator(node).run(None, {"x": X}), [np.int64([4, -1])])


def test_only_feeds_that_cannot_matter_are_ignored():
    assert_same(ReferenceEvaluator(MODEL).run(None, {"x": X, "other": object()}), [Y])
    assert ReferenceEvaluator(MODEL).run([], {"x": X}) == []
    with pytest.raises(onnx_assay.InvalidError, match="2 inputs"):
        onnx_assay.backend.run_model(MODEL, [X, X])
    with pytest.raises(ValueError, match="functions cannot be given"):
        ReferenceEvaluator(MODEL, functions=[onnx.FunctionProto()])


def test_feeds_keep_their_values():
    negation = ReferenceEvaluator(parse("g (bool[3] x) => (y) { y = Not(x) }"))
    assert_same(negation.run(None, {"x": np.uint8([0, 2, 255]).view(bool)}), [np.array([True, False, False])])
    integers = ReferenceEvaluator(parse("g (int64[2] x) => (y) { y = Neg(x) }"))
    assert_same(integers.run(None, {"x": [1, 2]}), [np.int64([-1, -2])])
    with pytest.raises(onnx_assay.InvalidError, match=r"input 'x': .*not of type int64"):
        integers.run(None, {"x": [1.5, 2]})


DAEMONS = """
import sys, threading, time
import numpy as np
from onnx_assay import Model
def repeat(model):
    while True:
        model.run({"x": np.ones((200, 200), "f").T})
for path in sys.argv[1:]:
    model = Model(path, operators={"my.Nap": lambda inputs, *_: time.sleep(0.001) or inputs})
    threading.Thread(target=repeat, args=[model], daemon=True).start()
time.sleep(0.1)
"""


def test_python_exits_while_daemon_threads_run(tmp_path):
    endless = 'Loop("", t, t) <body = b (int64 i, bool c, bool v) => (bool c, bool v) {}>'
    for i, call in enumerate(["MatMul(x, x)", "my.Nap(x)", endless]):
        model = parse(f"g (float[N, N] x) => (y) <bool t = {{1}}> {{ y = {call} }}", header=', "my": 1')
        onnx.save(model, tmp_path / f"{i}.onnx")
    command = [sys.executable, "-c", DAEMONS, *tmp_path.iterdir()]
    done = subprocess.run(command, env={"PYTHONPATH": ROOT / "build/python"}, capture_output=True, timeout=60)
    assert (done.returncode, b"Traceback" in done.stderr) == (0, False), done.stderr


def test_an_operator_is_given_an_empty_list():
    class Count(OpRun):
        op_domain = "my"

        def _run(self, items):
            return (np.array(len(items)),)

    node = helper.make_node("Count", [], ["y"], domain="my")
    node.attribute.append(helper.make_attribute("items", [], attr_type=onnx.AttributeProto.INTS))
    assert ReferenceEvaluator(node, new_ops=[Count]).run(None, {}) == [0]


class Shift(OpRun):
    op_domain = "com.example"

    def _run(self, x, by=None):
        if by < 0:
            raise KeyError("the user's own")
        return (x + x.dtype.type(by),)


def test_an_operator_written_in_python():
    def run(by):
        model = parse(
            f"g (float[2] x) => (y) {{ t = com.example.Shift<by = {by}>(x)\n y = Neg(t) }}", header=', "com.example": 1'
        )
        return ReferenceEvaluator(model, new_ops=[Shift]).run(None, {"x": X})

    assert_same(run(0.5), [np.float32([-1.5, 1.5])])
    with pytest.raises(KeyError, match="the user's own"):
        run(-1.0)


def test_a_file_with_operators_of_ones_own(tmp_path):
    source = "g (float[2] x) => (y) { y = com.example.Shift<by = 1.0>(x) }"
    onnx.save(parse(source, header=', "com.example": 1'), tmp_path / "m.onnx")
    assert_same(ReferenceEvaluator(tmp_path / "m.onnx", new_ops=[Shift]).run(None, {"x": X}), [X + 1])
    (tmp_path / "m.onnx").write_text("<html>")
    with pytest.raises(onnx_assay.InvalidError, match="web page"):
        ReferenceEvaluator(tmp_path / "m.onnx", new_ops=[Shift])


def test_the_backend_runs_models_and_nodes():
    assert_same(onnx_assay.backend.run_model(MODEL, [X])["y"], Y)
    assert onnx_assay.backend.run_model(parse("g (float x) => (y) { y = Neg(x) }"), np.float32(1))["y"] == -1
    assert_same(onnx_assay.backend.run_node(helper.make_node("Add", ["a", "a"], ["b"]), [X, X])[0], 2 * X)


@pytest.mark.filterwarnings("ignore")
def test_onnxs_own_runner_fails_only_what_our_manifest_lists(tmp_path, monkeypatch):
    monkeypatch.setenv("ONNX_HOME", str(tmp_path))
    result = unittest.TestResult()
    onnx.backend.test.BackendTest(onnx_assay.backend).test_suite.run(result)
    manifest = onnx_assay.Manifest([ROOT / "manifests/lists/reference.yaml"])
    failed = [test.id().rpartition(".")[2] for test, _ in result.failures + result.errors]
    # The runner takes len() of each stored tensor of a sequence, so no backend can pass a sequence that holds a scalar.
    assert [name for name in failed if manifest.classify(name, "mismatch")["fails_run"]] == ["test_loop16_seq_none_cpu"]
    assert any("len() of unsized object" in trace for _, trace in result.errors)
    assert result.testsRun - len(result.skipped) - len(failed) == 1902


def test_the_commands_are_callable(tmp_path):
    assert onnx_assay.golden(MODEL, input={"x": X}, out=tmp_path / "goldens")["ok"]
    assert onnx_assay.run_suite(tmp_path / "goldens")["counts"]["passing"] == 1
    assert onnx_assay.diff(MODEL, backend="reference")["faults"] == []
    write_neg_case(tmp_path / "suite/a")
    manifest = write_manifest(tmp_path / "m.yaml", {"tests": ["a"], "status": "disabled", "reason": "x"})
    assert onnx_assay.triage(manifest, suite=tmp_path / "suite", backend="reference")["counts"]["stale"] == 1
    with pytest.raises(onnx_assay.InvalidError, match="no such folder"):
        onnx_assay.run_suite(tmp_path / "absent")
    assert onnx_assay.compare(X, X) is None
    assert "1 ULP" in onnx_assay.compare(np.nextafter(X, 5), X, rule="ulp", max_ulp=0)
    assert "1 ULP" in onnx_assay.compare(np.nextafter(X, 5), X, max_ulp=0)
    for conflicting in ({"max_ulp": 0, "rtol": 1}, {"rule": "onnx", "max_ulp": 0}, {"rule": "rms", "atol": 0}):
        with pytest.raises(onnx_assay.InvalidError, match="no effect"):
            onnx_assay.compare(X, X, **conflicting)


SESSION = """
import unittest
def test_good(): pass
def test_fixed(): pass
def test_listed(): assert False
def test_hangs(): raise SystemExit
class Runner(unittest.TestCase):
    def test_det_2d_cpu(self): raise NotImplementedError
def test_new(): assert False
"""


def run_session(folder, *flags):
    command = [sys.executable, "-m", "pytest", "-p", "onnx_assay.pytest_plugin", "--assay-manifest", "m.yaml", *flags]
    return subprocess.run(
        command, cwd=folder, env={"PYTHONPATH": ROOT / "build/python"}, capture_output=True, text=True
    )


SUBTESTS = """
import unittest
class Runner(unittest.TestCase):
    def test_listed(self):
        with self.subTest(): assert False
    def test_new(self):
        with self.subTest(): assert False
"""


def test_a_failed_subtest_decides_the_class(tmp_path):
    (tmp_path / "test_session.py").write_text(SUBTESTS)
    write_manifest(tmp_path / "m.yaml", {"tests": ["test_listed"], "status": "disabled"})
    done = run_session(tmp_path)
    assert (done.returncode, "1 disabled, 1 regression" in done.stdout) == (1, True), done.stdout


@pytest.mark.parametrize(
    ("flags", "status", "summary"),
    [
        ([], 1, "1 failed, 2 passed, 1 skipped, 2 xfailed"),
        (["-k", "not new"], 0, "2 passed"),
        (["-k", "not new", "--assay-strict"], 1, "1 failed, 1 passed"),
    ],
)
def test_the_pytest_plugin_classes_a_session(tmp_path, flags, status, summary):
    (tmp_path / "test_session.py").write_text(SESSION)
    write_manifest(
        tmp_path / "m.yaml",
        {"tests": ["test_fixed", "test_listed"], "status": "disabled"},
        {"tests": ["test_hangs"], "status": "disabled", "run": False},
        {"ops": ["Det"], "status": "unsupported"},
    )
    done = run_session(tmp_path, *flags)
    assert (done.returncode, summary in done.stdout) == (status, True), done.stdout
    assert "fixed test_session.py::test_fixed" in done.stdout


def test_the_first_array_of_a_process_may_hold_strings():
    model = parse('g () => (string[2] y) { y = Constant<value_strings = ["a", "b"]>() }')
    script = f"import sys; sys.path = {sys.path}; from onnx_assay._native import Model\n"
    script += "print(*Model(sys.stdin.buffer.read()).run({})[0][0])"
    done = subprocess.run([sys.executable, "-c", script], input=model.SerializeToString(), capture_output=True)
    assert (done.returncode, done.stdout) == (0, b"a b\n")
