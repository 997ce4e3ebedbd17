import os
import re
import subprocess
import zipfile

import numpy as np
import pytest
from golden_command import FIXTURES, golden, load, save_cases, save_model, stored, tensor
from harness import assay

import onnx_assay

STRICT_C = [os.environ.get("CC", "gcc"), "-std=c99", "-Wall", "-Wextra", "-Werror"]


def run_check(case, kernel):
    """Compiles check.c in one unit with the kernel, so that their declarations must agree."""
    (case / "both.c").write_text(f'#include "check.c"\n{kernel}\n')
    subprocess.run([*STRICT_C, case / "both.c", "-o", case / "check"], check=True)
    return subprocess.run([case / "check"], capture_output=True, text=True)


def test_npz_loads_in_numpy(tmp_path):
    graph = "g (float[2, 3] x) => (float[2, 3] y, seq(float[2, 3]) s) { y = Exp(x) s = SequenceConstruct(x, y) }"
    golden(save_model(tmp_path / "m.onnx", graph), "--format", "npz", "--unrounded", "--out", tmp_path)
    arrays = np.load(tmp_path / "m/data_set_0.npz")
    assert arrays["output_names"].tolist() == ["y", "s"]
    exact = np.exp(arrays["input_0"].astype(np.float64))
    np.testing.assert_allclose(arrays["unrounded_0"], exact, rtol=1e-15)
    np.testing.assert_array_equal(arrays["output_0"], exact.astype(np.float32), strict=True)
    np.testing.assert_array_equal(arrays["output_1/0"], arrays["input_0"])
    assert (arrays["bound_0"] < 1e-4).all()
    with zipfile.ZipFile(tmp_path / "m/data_set_0.npz") as archive:
        assert {entry.date_time for entry in archive.infolist()} == {(1980, 1, 1, 0, 0, 0)}


@pytest.mark.parametrize("format", ["npz", "c"])
def test_assay_test_names_the_format_that_it_needs(tmp_path, format):
    model = save_model(tmp_path / "m.onnx", "g (float[2] x) => (float[2] y) { y = Exp(x) }")
    golden(model, "--format", format, "--out", tmp_path / "goldens")
    assert "--format onnx" in assay("test", tmp_path / "goldens", "--out", tmp_path / "out", status=1)


def test_the_printed_errors_are_those_that_the_format_catches(tmp_path):
    graph = "g (float[8, 64] x, float[64, 64] w) => (float[8, 64] y) { p = MatMul(x, w) y = Softmax(p) }"
    model = save_model(tmp_path / "m.onnx", graph)
    printed = {form: assay("golden", model, "--format", form, "--out", tmp_path / form) for form in ("npz", "onnx")}
    alone, shared = map(float, re.search(r"about (\S+) in one element or (\S+) in all", printed["onnx"]).groups())
    assert f"{alone:.1e} in one element\n" in printed["npz"]
    arrays = np.load(tmp_path / "npz/m/data_set_0.npz")
    assert alone == pytest.approx(np.median(arrays["bound_0"] / arrays["output_0"]), rel=0.05)
    scaled = arrays["output_0"] * np.float32(1 + 1.5 * shared)
    assert (abs(scaled - arrays["output_0"]) <= arrays["bound_0"]).all()
    feeds = {"x": arrays["input_0"], "w": arrays["input_1"]}
    assert "root mean square" in onnx_assay.check_against_bounds((tmp_path / "m.onnx").read_bytes(), feeds, [scaled])


def test_json_is_filled_in_and_the_rest_kept(tmp_path):
    source = FIXTURES / "ai.onnx.Sub/test.json"
    golden(source, "--format", "json", "--out", tmp_path)
    want = load(source)
    first, second = want["cases"]
    first["inputs"] = {"a": tensor([0.5, 1.5, 2.5]), "b": tensor([2], shape=[])}
    first["outputs"]["y"] = tensor([-1.5, -0.5, 0.5], tolerance=0)
    second["inputs"] = {"a": tensor([str(2**63 - 1), "-1", str(2**63 - 1)], "int64"), "b": tensor(["1"], "int64")}
    second["outputs"]["y"] = tensor([str(2**63 - 2), "-2", str(2**63 - 2)], "int64", tolerance=0, relTolerance=0)
    filled = load(tmp_path / "ai.onnx.Sub/test.json")
    assert filled == want
    assert list(filled["cases"][0]) == list(first)


def test_json_gets_a_derived_tolerance_and_keeps_a_broken_case(tmp_path):
    broken = {"name": "broken", "inputs": {"x": tensor(["?"])}, "outputs": {"y": {}}}
    file = save_cases(tmp_path, "Log", {"inputs": {"x": tensor([2, -1])}, "outputs": {"y": {}}}, broken)
    golden(file, "--format", "json", "--out", tmp_path / "out", status=2)
    filled, kept = load(tmp_path / "out/ai.onnx.Log/test.json")["cases"]
    y = filled["outputs"]["y"]
    assert (y["data"]["values"], y["allowNaN"]) == ([float(np.float32(np.log(2))), "NaN"], True)
    assert 2**-25 < y["tolerance"] + y["relTolerance"] * np.log(2) < 1e-5
    assert kept == broken


def test_a_one_node_model_survives_json(tmp_path):
    graph = "g (float[1, 2] a) => (float[1, 1] y) <float[1, 2] w = {2, 4}> { y = Gemm<transB = 1, alpha = 0.5>(a, w) }"
    golden(save_model(tmp_path / "m.onnx", graph), "--format", "json", "--out", tmp_path / "json")
    golden(tmp_path / "json", "--out", tmp_path / "back")
    a = stored(tmp_path / "back/m", "input_0").astype(np.float64)
    assert stored(tmp_path / "back/m", "output_0").item() == np.float32(a[0, 0] + 2 * a[0, 1])
    two = save_model(tmp_path / "two.onnx", "g (float x) => (float y) { t = Neg(x) y = Neg(t) }")
    assert "holds one node" in golden(two, "--format", "json", "--out", tmp_path / "json", status=2)


@pytest.mark.parametrize(
    ("body", "status"),
    [
        ("y[0][i] = a[0][i] * *b", 0),
        ("y[0][i] = a[0][i] * *b * (i == 1 ? 1.00001f : 1)", 1),
        ("y[0][i] = i == 2 ? 0 : a[0][i] * *b", 1),
        ("if (i > 0) y[0][i] = a[0][i] * *b", 1),
    ],
)
def test_c_fails_on_a_wrong_result(tmp_path, body, status):
    name = '*/ "%s\\ ??/\né'
    inputs = {"a": tensor([0, 0.1, "NaN", "-Infinity"], shape=[1, 4]), "b": tensor([3], shape=[])}
    golden(save_cases(tmp_path, "Mul", {"inputs": inputs, "outputs": {name: {}}}), "--format", "c", "--out", tmp_path)
    kernel = f"void entry(const float a[1][4], const float* b, float y[1][4]) {{ for (int i = 0; i < 4; ++i) {body}; }}"
    done = run_check(tmp_path / "one", kernel)
    assert done.returncode == status
    assert (f"{name}[" in done.stdout) == bool(status)


@pytest.mark.parametrize(
    ("x", "c_type", "fault", "status"),
    [
        (tensor([str(-(2**63)), str(2**63 - 1)], "int64"), "int64_t", "", 0),
        (tensor([str(-(2**63)), str(2**63 - 1)], "int64"), "int64_t", "--y[1];", 1),
        (tensor([0, str(2**64 - 1)], "uint64"), "uint64_t", "--y[1];", 1),
        (tensor([0, 1], "bool"), "bool", "", 0),
        (tensor([0.1, 6e-8], "float16"), "_Float16", "", 0),
        (tensor([5e-324, 0.1], "float64"), "double", "", 0),
    ],
)
def test_c_holds_each_type_exactly(tmp_path, x, c_type, fault, status):
    file = save_cases(tmp_path, "Identity", {"inputs": {"x": x}, "outputs": {"y": {}}})
    golden(file, "--format", "c", "--c-function", "copy", "--out", tmp_path)
    kernel = f"void copy(const {c_type} x[2], {c_type} y[2]) {{ y[0] = x[0]; y[1] = x[1]; {fault} }}"
    assert run_check(tmp_path / "one", kernel).returncode == status


def test_c_literals_are_the_values_that_the_compiler_reads_from_decimal(tmp_path):
    x = tensor([-0.0, -0.1, -5e-324, 1.7976931348623157e308, "Infinity", "-Infinity", "NaN"], "float64")
    file = save_cases(tmp_path, "Identity", {"inputs": {"x": x}, "outputs": {"y": {}}})
    golden(file, "--format", "c", "--out", tmp_path)
    kernel = """void entry(const double x[7], double y[7]) {
      const double known[] = {-0.0, -0.1, -5e-324, 1.7976931348623157e308, INFINITY, -INFINITY, NAN};
      for (int i = 0; i < 7; ++i) y[i] = known[i];
      (void)x;
    }"""
    assert run_check(tmp_path / "one", kernel).returncode == 0
    assert run_check(tmp_path / "one", kernel.replace("-0.0", "0.0")).returncode == 1


def test_c_refuses_what_it_cannot_hold(tmp_path):
    file = save_cases(tmp_path, "Identity", {"inputs": {"x": tensor(["a"], "string")}, "outputs": {"y": {}}})
    assert "C has no type for" in golden(file, "--format", "c", "--out", tmp_path, status=2)
    assert "C identifier" in golden(file, "--format", "c", "--c-function", "f();", "--out", tmp_path, status=2)


@pytest.mark.parametrize("flag", ["-ffast-math", "-Ofast", "-ffinite-math-only"])
def test_c_does_not_compile_where_a_nan_would_pass(tmp_path, flag):
    file = save_cases(tmp_path, "Neg", {"inputs": {"x": tensor([1])}, "outputs": {"y": {}}})
    golden(file, "--format", "c", "--out", tmp_path)
    done = subprocess.run([*STRICT_C, flag, "-fsyntax-only", tmp_path / "one/check.c"], capture_output=True, text=True)
    assert done.returncode != 0 and "without -ffast-math" in done.stderr
