"""`assay suite export`, and how `assay test` finds the official suite."""

import json
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from harness import OFFICIAL, assay, read_tensor, refusal, results_in, write_neg_case

# Makes the installed onnx look like a release that ships no file and builds its cases in memory.
IN_MEMORY = """
import os, sys, types
import numpy as np, onnx, onnx.parser
onnx.__version__, onnx.__file__ = "9.1", os.path.join(os.path.dirname(__file__), "absent.py")
def case(name, kind, output, rtol=1e-3):
    model = onnx.parser.parse_model('<ir_version: 10, opset_import: ["": 21]> g (float x) => (float y) { y = Neg(x) }')
    return types.SimpleNamespace(name=name, kind=kind, model=model, rtol=rtol, atol=1e-7,
                                 data_sets=[([np.float32(2)], [onnx.numpy_helper.from_array(np.array(output, "f"))])])
def node_cases(op):
    with open(os.path.join(os.path.dirname(__file__), "exports"), "a") as log:
        log.write("x")
    yield case("test_near", "node", -2.1, rtol=0.1)
def model_cases():
    if "BROKEN" in os.environ:
        raise ValueError("a builder failed")
    return [case("test_plain", "simple", -2)]
sys.modules["onnx.backend.test.case.node"] = types.SimpleNamespace(collect_testcases=node_cases)
sys.modules["onnx.backend.test.case.model"] = types.SimpleNamespace(collect_testcases=model_cases)
"""


@pytest.fixture
def python(tmp_path):
    folder = tmp_path / "bin"
    folder.mkdir()
    (folder / "sitecustomize.py").write_text(IN_MEMORY)
    (folder / "python3").write_text(f'#!/bin/sh\nPYTHONPATH="{folder}" exec "{sys.executable}" "$@"\n')
    (folder / "python3").chmod(0o755)
    return folder / "python3"


def files_in(folder):
    return {path.relative_to(folder): path.stat().st_size for path in folder.rglob("*") if path.is_file()}


def test_shipped_files_are_copied(tmp_path):
    assay("suite", "export", "--python", sys.executable, "--out", tmp_path / "suite")
    exported = files_in(tmp_path / "suite")
    assert exported.pop(Path("ONNX_VERSION")) and exported.pop(Path(".exported"))
    assert exported == files_in(OFFICIAL)


def test_built_cases_are_written_whole_or_not_at_all(tmp_path, python):
    out = tmp_path / "suites/new"
    export = ["suite", "export", "--python", python, "--out", out]
    assert "ValueError: a builder failed" in assay(*export, status=2, env={"BROKEN": "1"})
    assert list(out.parent.iterdir()) == []

    assert "2 cases of onnx 9.1" in assay(*export)
    assert json.loads((out / "node/test_near/data.json").read_text())["rtol"] == 0.1
    assert read_tensor(out / "simple/test_plain/test_data_set_0/input_0.pb") == 2

    (out / "notes.txt").write_text("mine")
    before = files_in(out)
    assert "add --force" in refusal(*export)
    assay(*export, "--force", status=2, env={"BROKEN": "1"})
    assert files_in(out) == before
    assay(*export, "--force")
    assert files_in(out) == before


def test_an_interpreter_that_cannot_serve_is_named(tmp_path):
    assert "cannot start '/no/python'" in refusal("suite", "export", "--python", "/no/python", "--out", tmp_path / "a")
    assert "wrote nothing" in refusal("suite", "export", "--python", "true", "--out", tmp_path / "a")
    assert list(tmp_path.iterdir()) == []


def test_runs_that_start_together_export_once(tmp_path, python):
    env = {"XDG_CACHE_HOME": str(tmp_path / "cache"), "ASSAY_SUITE": "", "ASSAY_PYTHON": str(python)}
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda i: assay("test", "--jobs", 1, "--out", tmp_path / str(i), env=env), range(3)))
    assert python.with_name("exports").read_text() == "x"
    assert (tmp_path / "cache/onnx-assay/onnx-9.1/suite/ONNX_VERSION").read_text() == "9.1\n"
    assert [len(results_in(tmp_path / str(i))["cases"]) for i in range(3)] == [2, 2, 2]


def test_finding_the_suite_does_not_import_onnx(tmp_path):
    package = tmp_path / "packages/onnx"
    write_neg_case(package / "backend/test/data/node/test_abs")
    (package / "__init__.py").write_text("raise ImportError")
    env = {"ASSAY_SUITE": "", "ASSAY_PYTHON": sys.executable, "PYTHONPATH": str(package.parent)}
    assert "PASS: 1 passing" in assay("test", "--out", tmp_path / "out", env=env)
