import json
import shutil
import subprocess

import numpy as np
import pytest
from harness import (
    ASSAY,
    FAULTY,
    OFFICIAL,
    ROOT,
    UNRULY,
    assay,
    parse,
    refusal,
    write_case,
    write_manifest,
    write_neg_case,
)


def findings_in(folder):
    return {entry["text"]: entry["findings"] for entry in json.loads((folder / "triage.json").read_text())["entries"]}


@pytest.fixture
def suite(tmp_path):
    write_neg_case(tmp_path / "suite/test_good")
    write_neg_case(tmp_path / "suite/test_mixed_good")
    write_neg_case(tmp_path / "suite/test_mixed_bad", graph="refuse")
    write_neg_case(tmp_path / "suite/test_wrong", graph="wrong_shape")
    write_neg_case(tmp_path / "suite/test_stored_wrong", error=1)
    return tmp_path / "suite"


LIST = """format: 1
entries:
  - {tests: [test_good], status: disabled, reason: a}
  - {tests: ["test_mixed_*"], status: unsupported, reason: b}
  - {tests: [test_wrong], status: unsupported, reason: c}
  - {tests: [test_stored_wrong], status: disabled, reason: d}
  - {tests: [test_gone], status: disabled, reason: e}
"""


def test_a_live_triage_finds_and_rewrites(tmp_path, suite):
    manifest, out = tmp_path / "m.yaml", tmp_path / "out"
    manifest.write_text(LIST)
    live = ["--backend", UNRULY, "--jobs", 1, "--out", out]
    assert "-  - {tests: [test_good]" in assay("triage", manifest, "--suite", suite, *live, status=1)
    assert manifest.read_text() == LIST
    assert findings_in(out) == {
        "test_good": ["stale"],
        "test_mixed_*": ["too_broad"],
        "test_wrong": ["mislabelled"],
        "test_stored_wrong": ["bad_test"],
        "test_gone": ["dead"],
    }
    assay("triage", manifest, "--suite", suite, *live, "--write", status=1)
    assay("test", suite, "--manifest", manifest, "--strict", *live)
    assert "test_mixed_bad" in assay("manifest", "explain", "test_mixed_bad", "--manifest", manifest)


def test_a_test_that_did_not_run_keeps_its_entry(tmp_path, suite):
    (tmp_path / "m.yaml").write_text(LIST)
    assay("test", suite, "--filter", "test_mixed_good", "--out", tmp_path / "run")
    assay("triage", tmp_path / "m.yaml", "--results", tmp_path / "run", "--out", tmp_path / "out", status=1)
    assert not any("stale" in kinds for kinds in findings_in(tmp_path / "out").values())
    assert findings_in(tmp_path / "out")["test_good"] == []


def test_another_tools_run_does_not_speak_for_the_reference(tmp_path, suite):
    entry = {"tests": ["test_good"], "status": "disabled", "reason": "x", "when": {"backend": "reference"}}
    manifest = write_manifest(tmp_path / "m.yaml", entry)
    (tmp_path / "junit.xml").write_text('<testsuite><testcase name="test_good"/></testsuite>')
    assay("triage", manifest, "--results", tmp_path / "junit.xml", "--suite", suite, "--out", tmp_path / "out")
    assert findings_in(tmp_path / "out") == {"test_good": []}


def test_a_list_that_is_lost_on_a_full_disk_is_an_error(tmp_path):
    (tmp_path / "m.yaml").write_text(LIST)
    with open("/dev/full", "w") as full:
        assert subprocess.run([ASSAY, "manifest", "convert", tmp_path / "m.yaml"], stdout=full).returncode == 2


def test_a_first_manifest_makes_the_run_green(tmp_path, suite):
    assay("test", suite, "--out", tmp_path / "run", status=1)
    assay("manifest", "init", tmp_path / "run", "--out", tmp_path / "m.yaml")
    assay("test", suite, "--manifest", tmp_path / "m.yaml", "--strict", "--out", tmp_path / "run")
    assert "--force" in refusal("manifest", "init", tmp_path / "run", "--out", tmp_path / "m.yaml")


def causes_on(backend, folder, *flags, env=None):
    manifest = write_manifest(folder / "m.yaml", {"tests": ["*"], "status": "disabled", "reason": "x"})
    subprocess.run([ASSAY, "triage", manifest, *flags, "--backend", backend, "--out", folder / "out"], env=env)
    causes = json.loads((folder / "out/triage.json").read_text())["causes"]
    return {cause["title"]: cause["tests"] for cause in causes}


def test_variants_name_the_cause(tmp_path):
    x = np.float64([0.5, 1])
    write_case(tmp_path / "suite/tan", parse("g (double[2] x) => (double[2] y) { y = Tan(x) }"), [x], [np.tan(x)])
    shutil.copytree(OFFICIAL / "node/test_softplus", tmp_path / "suite/softplus")
    causes = causes_on(FAULTY, tmp_path, "--suite", tmp_path / "suite", env={"FAULTS": '{"Softplus": "error"}'})
    assert causes == {"needs float32": ["tan"], "needs functions inlined": ["softplus"]}


def test_a_need_for_constant_shapes_is_one_cause(tmp_path):
    names = ["test_constantofshape_int_zeros", "test_onehot_with_axis", "test_reshape_one_dim", "test_tile"]
    filters = [word for name in [*names, "test_abs"] for word in ("--filter", name)]
    backend = f"python:{ROOT}/testing/static_shapes_backend.py"
    assert causes_on(backend, tmp_path, *filters) == {"needs constant shape inputs": names}


def test_attentions_keys_are_no_shape(tmp_path):
    backend = f"python:{ROOT}/testing/static_shapes_backend.py"
    causes = causes_on(backend, tmp_path, "--filter", "test_attention_4d")
    assert list(causes.values()) == [["test_attention_4d"]] and "needs constant shape inputs" not in causes


@pytest.mark.parametrize(("training", "findings"), [(1, ["bad_test"]), (0, [])])
def test_dropout_is_random_only_in_training_even_inside_a_branch(tmp_path, training, findings):
    branch = "b () => (float[4] z) { z = Dropout(x, ratio, training) }"
    model = parse(f"""g (float[4] x) => (float[4] y) <float ratio = {{0.5}}, bool training = {{{training}}}> {{
        y = If(training) <then_branch = {branch}, else_branch = {branch}>
    }}""")
    # Zeros stay zeros whatever is drawn.
    write_case(tmp_path / "suite/test_drop", model, [np.zeros(4, np.float32)], [np.zeros(4, np.float32)])
    manifest = write_manifest(tmp_path / "m.yaml", {"tests": ["test_drop"], "status": "disabled", "reason": "x"})
    flags = ["--suite", tmp_path / "suite", "--backend", FAULTY, "--out", tmp_path / "out"]
    assay("triage", manifest, *flags, status=len(findings), env={"FAULTS": '{"If": "last_element"}'})
    assert findings_in(tmp_path / "out") == {"test_drop": findings}


def test_cmake_registers_each_case_with_ctest(tmp_path, suite):
    write_manifest(tmp_path / "m.yaml", {"tests": ["test_stored_wrong"], "status": "disabled"})
    (tmp_path / "CMakeLists.txt").write_text(f"""cmake_minimum_required(VERSION 3.20)
project(example NONE)
enable_testing()
include("{ROOT}/cmake/AssayCases.cmake")
assay_add_cases(suite PREFIX listed. MANIFEST m.yaml)
assay_add_cases(suite PREFIX bare.)
""")
    subprocess.run(["cmake", "-GNinja", "-B", "build", f"-DASSAY_PROGRAM={ASSAY}"], cwd=tmp_path, check=True)
    printed = subprocess.run(["ctest", "--test-dir", "build"], cwd=tmp_path, capture_output=True, text=True).stdout
    assert "1 tests failed out of 10" in printed and "bare.test_stored_wrong (Failed)" in printed


def test_the_verdict_counts_the_failures_that_no_entry_covers(tmp_path, suite):
    manifest = write_manifest(tmp_path / "m.yaml", {"tests": ["test_stored_*"], "status": "disabled", "reason": "a"})
    for _ in range(2):  # the second run must know the first one's summary for its own
        printed = assay("triage", manifest, "--suite", suite, "--backend", UNRULY, "--out", tmp_path / "out", status=1)
        assert "no entry covers 2 failing tests" in printed
