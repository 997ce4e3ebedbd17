import os
import shutil
import subprocess
import sys

import numpy as np
import onnx
import pytest
from harness import ROOT, SHARED, assay, field_of, parse, read_tensor, write_case

OPTIMIZING = f"python:{ROOT}/testing/optimizing_backend.py"


def reduce(source, out, bugs="", backend=OPTIMIZING):
    """Checks that the result is valid, and fails on that backend but not on ours. Gives its graph and its report."""
    env = {"BUGS": bugs}
    assay("reduce", source, "--backend", backend, "--out", out / "small", env=env)
    onnx.checker.check_model(out / "small/model.onnx", full_check=True)
    assay("test", out / "small", "--out", out / "run")
    assay("test", out / "small", "--backend", backend, "--out", out / "run", status=1, env=env)
    return onnx.load(out / "small/model.onnx").graph, (out / "small/report.md").read_text()


def script_passes(out, bugs=""):
    alone = shutil.copy(out / "small/reproduce.py", out / "alone.py")
    done = subprocess.run([sys.executable, alone], env={**os.environ, "BUGS": bugs}, capture_output=True, text=True)
    assert done.returncode == 0 or "AssertionError" in done.stderr, done.stderr
    return done.returncode == 0


def save(folder, source):
    onnx.save(parse(source), folder / "model.onnx")
    return folder / "model.onnx"


def test_an_idle_node_goes_from_the_middle_of_a_chain(tmp_path):
    source = """g (float[4,5] x) => (float[4,5] y) <float one = {1}> {
      a = Sin(x) b = Tanh(a) c = Mul(b, one) d = Exp(c) y = Cos(d)
    }"""
    graph, report = reduce(save(tmp_path, source), tmp_path, "Tanh+Exp")
    assert [node.op_type for node in graph.node] == ["Tanh", "Exp"]
    assert report.startswith("# Wrong values from Tanh, Exp (optimizing)") and "The fault needs fusion" in report
    # With an input of 1, exp(tanh(1)) and twice that plus 3.
    assert "= 2.14168" in report.partition("The expected")[2] and "= 7.28337" in report.partition("The actual")[2]
    assert not script_passes(tmp_path, "Tanh+Exp") and script_passes(tmp_path)


def test_a_failure_that_a_new_process_does_not_repeat_is_not_blamed_on_fusion(tmp_path):
    (tmp_path / "once.py").write_text(f"""
import os, pathlib, sys
marker = pathlib.Path(__file__).with_name("started")
os.environ["BUGS"] = "" if marker.exists() else "Tanh+Exp"
marker.touch()
sys.path.insert(0, {str(ROOT / "testing")!r})
from optimizing_backend import prepare
""")
    model = save(tmp_path, "g (float[4] x) => (float[4] y) { a = Tanh(x) y = Exp(a) }")
    assay("reduce", model, "--backend", f"python:{tmp_path}/once.py", "--out", tmp_path / "small")
    report = (tmp_path / "small/report.md").read_text()
    assert "The failure is intermittent" in report and "fusion" not in report


def test_it_does_not_slide_into_the_bug_of_a_degenerate_constant(tmp_path):
    source = "g (float[6] x) => (float[6] y) <float power = {0.3}> { a = Abs(x) y = Pow(a, power) }"
    graph, _ = reduce(save(tmp_path, source), tmp_path, "Abs+Pow,special_constant")
    assert [node.op_type for node in graph.node] == ["Abs", "Pow"]
    assert onnx.numpy_helper.to_array(graph.initializer[0]) not in (0, 1)


def write_three_sets(folder):
    model = parse("g (float[n,3] x) => (float[n,3] y) { a = Neg(x) b = Relu(a) y = Neg(b) }")
    for data_set, rows in enumerate((2, 2, 5)):
        x = -np.ones((rows, 3), np.float32)
        write_case(folder, model, [x], [x], data_set)
    return folder


def test_a_second_data_set_stays_where_the_fault_needs_it(tmp_path):
    graph, report = reduce(write_three_sets(tmp_path / "case"), tmp_path, "stale")
    first, second = (read_tensor(tmp_path / f"small/test_data_set_{i}/input_0.pb") for i in (0, 1))
    assert len(graph.node) == 1 and first.shape != second.shape and not (tmp_path / "small/test_data_set_2").exists()
    assert "in run 2 of one prepared model" in report
    assert not script_passes(tmp_path, "stale") and script_passes(tmp_path)


def test_other_data_sets_go_where_it_does_not(tmp_path):
    graph, _ = reduce(write_three_sets(tmp_path / "case"), tmp_path, "Neg+Relu")
    assert not (tmp_path / "small/test_data_set_1").exists()
    assert [dim.dim_value for dim in graph.input[0].type.tensor_type.shape.dim] == [1, 1]


@pytest.mark.skipif(not (SHARED / "faults").exists(), reason="../shared/faults is absent")
def test_symbolic_dimensions_and_annotations_stay_where_the_fault_needs_them(tmp_path):
    case = SHARED / "faults/second-run/test_second_shape_breaks_shared_dimension_name"
    graph, _ = reduce(case, tmp_path, backend="onnxruntime")
    assert graph.value_info and field_of(tmp_path / "run", "outcome") == {"small": "error"}


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", "int8", "uint32"])
def test_the_models_text_holds_its_constants(tmp_path, dtype):
    weights = onnx.numpy_helper.from_array((np.array([1, 2, 100]) * 1.1).astype(dtype), "w")
    model = parse("g () => (float[3] y) { y = Cast<to = 1>(w) }")
    model.graph.initializer.append(weights)
    onnx.save(model, tmp_path / "m.onnx")
    assay("reduce", tmp_path / "m.onnx", "--backend", "exec:false {model}", "--budget", 0, "--out", tmp_path / "small")
    [shown] = onnx.parser.parse_model((tmp_path / "small/model.txt").read_text()).graph.initializer
    assert shown.name == "w"
    np.testing.assert_array_equal(onnx.numpy_helper.to_array(shown), onnx.numpy_helper.to_array(weights), strict=True)
