"""What the pytest plugin sees that pytest's own report leaves out."""

import re
import subprocess
import sys

import pytest
from harness import ROOT, assay, field_of, write_manifest

PLUGIN = ["-p", "onnx_assay.pytest_plugin"]
LISTED = [*PLUGIN, "--assay-manifest", "m.yaml"]

# ONNX's own runner, with three of its cases and none of the seconds that it takes to find the rest.
RUNNER = """
import os, onnx.backend.test.runner as runner, onnxruntime, types
from onnx.backend.test.loader import DATA_DIR, TestCase

def load(kind):
    names = ["test_abs", "test_neg", "test_adagrad"] if kind == "node" else []
    return [TestCase(n, n, None, os.path.join(DATA_DIR, kind, n), None, None, kind, 1e-3, 1e-7) for n in names]

def prepare(model, device):
    if model.graph.node[0].op_type == "Neg":
        raise runner.BackendIsNotSupposedToImplementIt("no Neg")
    try:
        raise runner.BackendIsNotSupposedToImplementIt("handled by the backend itself")
    except Exception:
        session = onnxruntime.InferenceSession(model.SerializeToString())
    return types.SimpleNamespace(run=lambda inputs: session.run(None, {"x": inputs[0]}))

runner.load_model_tests = load
backend = types.SimpleNamespace(prepare=prepare, supports_device=lambda device: device == "CPU")
globals().update(runner.Runner(backend, __name__).test_cases)
"""


def run_pytest(folder, source, *flags, status):
    (folder / "test_it.py").write_text(source)
    command = [sys.executable, "-m", "pytest", "--junitxml=junit.xml", *flags]
    done = subprocess.run(
        command, cwd=folder, env={"PYTHONPATH": ROOT / "build/python"}, capture_output=True, text=True
    )
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout


def test_a_refusal_that_onnxs_runner_swallows_is_still_a_refusal(tmp_path):
    entries = [{"tests": [name], "status": "unsupported", "expect": "refused"} for name in ("test_abs", "test_neg")]
    manifest = write_manifest(
        tmp_path / "m.yaml", *entries, {"ops": ["ai.onnx.preview.training.Adagrad"], "status": "unsupported"}
    )
    triage = ["triage", manifest, "--results", tmp_path / "junit.xml", "--write", "--out", tmp_path / "triage"]

    assert "2 unsupported, 1 fixed" in run_pytest(tmp_path, RUNNER, *LISTED, status=0)
    assay("classify", tmp_path / "junit.xml", "--manifest", manifest, "--out", tmp_path / "out")
    assert field_of(tmp_path / "out", "outcome")["test_neg"] == "refused"

    run_pytest(tmp_path, RUNNER, status=1)
    assay(*triage, status=1)
    assert "test_abs" in manifest.read_text() and "test_neg" in manifest.read_text()

    run_pytest(tmp_path, RUNNER, *PLUGIN, status=1)
    assay(*triage, status=1)
    assert "test_abs" not in manifest.read_text() and "test_neg" in manifest.read_text()


def test_a_session_that_was_cut_short_or_judged_nothing_fails(tmp_path):
    manifest = write_manifest(tmp_path / "m.yaml", {"tests": ["test_a"], "status": "disabled"})
    classify = ["classify", tmp_path / "junit.xml", "--manifest", manifest, "--out", tmp_path / "out"]
    source = "import pytest\ndef test_a(): assert False\ndef test_b(): {}\ndef test_c(): pytest.skip()\n"

    run_pytest(tmp_path, source.format("pass"), *PLUGIN, "-x", status=1)
    assert "2 of pytest's 3 tests did not run" in assay(*classify, status=1)
    assert "did not run" in run_pytest(tmp_path, source.format("pytest.exit('', 0)"), *LISTED, status=1)
    assert "no test was judged" in run_pytest(tmp_path, source.format("pass"), *LISTED, "-k", "test_c", status=1)
    run_pytest(tmp_path, source.format("pass"), *LISTED, "--collect-only", status=0)


def test_subtests_are_not_taken_for_lost_tests(tmp_path):
    source = "import unittest\nclass A(unittest.TestCase):\n def test_a(self):\n" + 3 * "  with self.subTest(): pass\n"
    for flags in (PLUGIN, []):
        run_pytest(tmp_path, source, *flags, status=0)
        assay("classify", tmp_path / "junit.xml", "--out", tmp_path / "out")
    junit = tmp_path / "junit.xml"
    junit.write_text(re.sub('classname=".*?"', 'classname="OnnxBackendNodeModelTest"', junit.read_text()))
    assert "header counts" in assay("classify", junit, "--out", tmp_path / "out", status=1)


def test_a_choice_of_tests_does_not_become_the_baseline(tmp_path):
    source, out = "def test_a(): pass\ndef test_b(): pass\n", tmp_path / "out"
    for flags in ([], ["-k", "test_a"]):
        run_pytest(tmp_path, source, *PLUGIN, *flags, status=0)
        assay("classify", tmp_path / "junit.xml", "--out", out)
    run_pytest(tmp_path, "def test_a(): pass", *PLUGIN, status=0)
    assert "vanished test_b" in assay("classify", tmp_path / "junit.xml", "--baseline", out, "--out", out, status=1)


SUBTESTS = """
import unittest
class A(unittest.TestCase):
    def test_unittest(self):
        for i in range(3):
            with self.subTest(i=i): assert i != FAILING
def test_fixture(subtests):
    for i in range(3):
        with subtests.test(i=i): assert i != FAILING
"""


def test_a_listed_test_is_fixed_only_when_all_its_subtests_pass(tmp_path):
    write_manifest(tmp_path / "m.yaml", {"tests": ["test_unittest", "test_fixture"], "status": "disabled"})
    assert "2 disabled" in run_pytest(tmp_path, SUBTESTS + "FAILING = 1", *LISTED, "--assay-strict", status=0)
    # Of another length, or Python would take the first file from its cache within the same second.
    printed = run_pytest(tmp_path, SUBTESTS + "FAILING = None", *LISTED, "--assay-strict", status=1)
    assert "2 fixed" in printed and "2 failed" in printed


def test_node_ids_mean_the_same_to_the_plugin_and_to_classify(tmp_path):
    source = "def test_b(): assert False\nclass TestB:\n def test_b(self): assert False\n"
    (tmp_path / "skips.txt").write_text("test_it.py::TestB::test_b\n")
    printed = run_pytest(tmp_path, source, *PLUGIN, "--assay-manifest=skips.txt", status=1)
    assert "1 failed, 1 xfailed" in printed and "FAILED test_it.py::test_b" in printed
    printed = assay(
        "classify", tmp_path / "junit.xml", "--manifest", tmp_path / "skips.txt", "--out", tmp_path / "out", status=1
    )
    assert "1 regression" in printed and "1 disabled" in printed


def test_the_place_of_the_manifest_does_not_move_the_rootdir(tmp_path):
    project = tmp_path / "project"
    project.mkdir()
    (project / "pytest.ini").write_text("[pytest]\naddopts = --own-flag\n")
    (project / "conftest.py").write_text(
        "def pytest_addoption(parser): parser.addoption('--own-flag', action='store_true')"
    )
    (tmp_path / "pytest.ini").write_text("[pytest]\naddopts = --collect-only\n")
    manifest = write_manifest(tmp_path / "m.yaml", {"tests": ["test_it.py::test_a"], "status": "disabled"})
    source = "def test_a(): assert False\ndef test_b(pytestconfig): assert pytestconfig.option.own_flag\n"
    printed = run_pytest(project, source, *PLUGIN, "--assay-manifest", manifest, status=0)
    assert f"rootdir: {project}\n" in printed and "1 passed, 1 xfailed" in printed


def test_a_test_that_kills_its_xdist_worker_is_a_crash(tmp_path):
    pytest.importorskip("xdist")
    source = "import os\ndef test_a(): os.abort()\ndef test_b(): pass\n"
    classify = ["classify", tmp_path / "junit.xml", "--manifest", tmp_path / "m.yaml", "--out", tmp_path / "out"]
    for expected, status, summary in [("crash", 0, "1 disabled"), ("mismatch", 1, "1 regression")]:
        write_manifest(tmp_path / "m.yaml", {"tests": ["test_a"], "status": "disabled", "expect": expected})
        assert summary in run_pytest(tmp_path, source, *LISTED, "-n1", status=status)
        assert "did not run" not in assay(*classify, status=status)
        assert field_of(tmp_path / "out", "outcome") == {"test_a": "crash", "test_b": "pass"}


WRAPPED = """
class MissingKernel(NotImplementedError): pass
def test_wrapped(): raise RuntimeError("the pass failed") from MissingKernel("Neg")
def test_own_cause():
    error = RuntimeError("the pass failed")
    raise error from error
"""


def test_a_refusal_is_known_by_its_cause(tmp_path):
    write_manifest(tmp_path / "m.yaml", {"tests": ["test_*"], "status": "unsupported", "expect": "refused"})
    printed = run_pytest(tmp_path, WRAPPED, *LISTED, status=1)
    assert "1 failed, 1 xfailed" in printed and "FAILED test_it.py::test_own_cause" in printed
