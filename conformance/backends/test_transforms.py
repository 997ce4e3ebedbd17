"""Backends that turn a model into another, and the adapters that are built in."""

import os
import subprocess
import sys

import numpy as np
import pytest
from harness import assay, cases_in, field_of, parse, refusal, results_in, write_case, write_neg_case

TOOLS = """
import os, sys, onnx

def same(model):
    return model, "a report"

def rename(model, op="Abs"):
    model.graph.node[0].op_type = op

def dangling(model):
    model.graph.node[0].input[0] = "gone"

def wrong_annotation(model):
    model.graph.output[0].type.tensor_type.shape.dim[0].dim_value = 9

def lost_output(model):
    model.graph.node[0].output[0] = model.graph.output[0].name = "other"

def garbage(model):
    return b"no model"

def lacking(model):
    raise NotImplementedError("no rule for Neg")

def dying(model):
    os.abort()

if __name__ == "__main__":
    model = onnx.load(sys.argv[2])
    globals()[sys.argv[1]](model)
    onnx.save(model, sys.argv[3])
"""


@pytest.fixture
def run(tmp_path):
    (tmp_path / "tools.py").write_text(TOOLS)
    write_neg_case(tmp_path / "suite/neg")

    def outcome(backend, *flags, status=1):
        flags = ["--backend", backend.replace("TOOLS", f"{tmp_path}/tools.py"), *flags, "--out", tmp_path / "out"]
        assay("test", tmp_path / "suite", *flags, status=status)
        return cases_in(tmp_path / "out")["neg"]

    return outcome


@pytest.mark.parametrize(
    ("function", "outcome", "words"),
    [
        ("same", "pass", ""),
        ("rename", "mismatch", "output 0 'y'"),
        ("dangling", "error", "the transformed model is invalid"),
        ("wrong_annotation", "error", "the transformed model is invalid"),
        ("lost_output", "error", "it has no output 'y'"),
        ("garbage", "error", "the transformed model is invalid"),
        ("lacking", "refused", "no rule for Neg"),
        ("dying", "crash", "signal 6"),
    ],
)
def test_the_interpreter_judges_what_a_function_returns(run, function, outcome, words):
    case = run(f"transform:python:TOOLS.{function}", status=outcome != "pass")
    assert case["outcome"] == outcome and words in case.get("message", "")


def test_options_are_the_functions_keywords(run):
    assert run("transform:python:TOOLS.rename", "--backend-option", "op=Neg", status=0)["outcome"] == "pass"


def test_a_command_reads_one_file_and_writes_another(run):
    assert run("transform:cp", status=0)["outcome"] == "pass"
    assert run(f"transform:{sys.executable} TOOLS rename {{model}} {{output}}")["outcome"] == "mismatch"
    assert "wrote no model" in run("transform:true")["message"]


def test_the_version_converter_works_by_name(run, tmp_path):
    assert run("transform:version_converter", "--backend-option", "opset=22", status=0)["outcome"] == "pass"
    assert results_in(tmp_path / "out")["backend"] == "version_converter"


@pytest.mark.parametrize(
    ("backend", "words"),
    [("python:json.nothing", "nothing"), ("python:json", "MODULE.FUNCTION"), ("cp {model}", "no {output}")],
)
def test_a_tool_that_is_named_wrongly_stops_the_run(tmp_path, backend, words):
    case = write_neg_case(tmp_path / "neg")
    assert words in refusal("test", case, "--backend", f"transform:{backend}", "--out", tmp_path / "out")


@pytest.mark.parametrize(
    ("backend", "package"),
    [(name, name) for name in ("openvino", "tinygrad", "tract")]
    + [("opencv", "cv2")]
    + [(f"transform:{name}", name) for name in ("onnxscript", "onnxsim", "onnxslim", "onnxoptimizer")],
)
def test_a_peer_works_by_name(tmp_path, backend, package):
    python = os.environ.get("ASSAY_PEERS_PYTHON", sys.executable)
    x = np.arange(24, dtype=np.float32).reshape(2, 4, 3)
    model = parse("g (float[2,4,3] b, float[3] a) => (float[2,4,3] y) { d = Sub(b, a) y = Neg(d) }")
    write_case(tmp_path / "suite/right", model, [x, x[0, 0]], [x[0, 0] - x])
    write_case(tmp_path / "suite/wrong", model, [x, x[0, 0]], [x])
    flags = [
        "test",
        tmp_path / "suite",
        "--backend",
        backend,
        "--python",
        python,
        "--jobs",
        1,
        "--out",
        tmp_path / "out",
    ]
    finder = f"import importlib.util, sys; sys.exit(not importlib.util.find_spec('{package}'))"
    if subprocess.run([python, "-c", finder]).returncode:
        assert f"No module named '{package}'" in refusal(*flags)
        pytest.skip(f"ASSAY_PEERS_PYTHON names no Python that has {package}")
    assay(*flags, status=1)
    assert field_of(tmp_path / "out", "outcome") == {"right": "pass", "wrong": "mismatch"}
