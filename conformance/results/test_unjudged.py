import json
import subprocess
import sys
import xml.etree.ElementTree as ET

from harness import ROOT, assay, cases_in, field_of, results_in, write_manifest, write_neg_case

PASSING = {"name": "test_a", "outcome": "pass", "judged": 0.25}
UNJUDGED = {"name": "test_b", "outcome": "unjudged", "judged": 0, "message": "every element is left open"}


def write_run(path, *cases):
    path.write_text(json.dumps({"format": 1, "backend": "mine", "cases": cases}))
    return path


def test_an_unjudged_case_is_no_pass_in_any_format(tmp_path):
    out = tmp_path / "out"
    printed = assay("classify", write_run(tmp_path / "run.json", PASSING, UNJUDGED), "--out", out)
    assert "unjudged test_b: every element is left open" in printed
    assert results_in(out)["verdict"] == "PASS: 1 passing, 1 unjudged"
    assert field_of(out, "judged") == {"test_a": 0.25, "test_b": 0}
    assert ET.parse(out / "junit.xml").find(".//testcase[@name='test_b']/skipped").get("type") == "unjudged"
    assert len(json.loads((out / "report.json").read_text())["passed"]) == 1
    assert "Unjudged" in (out / "summary.md").read_text()
    assay("classify", out / "junit.xml", "--strict", "--out", tmp_path / "again", status=1)
    assert field_of(tmp_path / "again", "class")["test_b"] == "unjudged"


def test_it_disproves_no_entry_and_only_an_entry_that_expects_it_excuses_it(tmp_path):
    run, out = write_run(tmp_path / "run.json", PASSING, UNJUDGED), tmp_path / "out"
    entry = {"tests": ["test_b"], "status": "disabled", "reason": "known"}
    manifest = write_manifest(tmp_path / "m.yaml", entry)
    assay("classify", run, "--manifest", manifest, "--strict", "--out", out, status=1)
    assert field_of(out, "class")["test_b"] == "unjudged"
    before = manifest.read_text()
    assay("triage", manifest, "--results", run, "--write", "--out", tmp_path / "triage")
    assert manifest.read_text() == before
    write_manifest(manifest, entry | {"expect": ["any", "unjudged"]})
    assay("classify", run, "--manifest", manifest, "--strict", "--out", out)
    assert field_of(out, "class")["test_b"] == "disabled"


def test_against_a_baseline(tmp_path):
    run = write_run(tmp_path / "run.json", PASSING, UNJUDGED)
    for before, change in (("mismatch", None), ("pass", "broke")):
        baseline = write_run(tmp_path / "before.json", PASSING, UNJUDGED | {"outcome": before})
        assay("classify", run, "--baseline", baseline, "--out", tmp_path / "out")
        assert cases_in(tmp_path / "out")["test_b"].get("change") == change


def test_a_run_of_unjudged_cases_is_no_pass_and_fails_only_if_strict(tmp_path):
    run, out = write_run(tmp_path / "run.json", UNJUDGED, {"name": "test_c", "outcome": "not_run"}), tmp_path / "out"
    for _ in range(2):  # it knows its own reports
        assert "UNJUDGED: no case was judged (1 skipped, 1 unjudged)" in assay("classify", run, "--out", out)
    assert ET.parse(out / "junit.xml").getroot().get("failures") == "0"
    assert '<header class="warn">' in (out / "index.html").read_text()
    assert "UNJUDGED" in assay("classify", out / "junit.xml", "--out", tmp_path / "again")
    assay("classify", write_run(tmp_path / "other.json", PASSING), "--backend", "other", "--out", tmp_path / "other")
    for _ in range(2):
        assay("report", out, tmp_path / "other", "--out", tmp_path / "site")
    assert (tmp_path / "site/summary.md").read_text().startswith("# UNJUDGED")
    assert "FAIL: 1 case is unjudged" in assay("classify", run, "--strict", "--out", out, status=1)


def test_an_unjudged_case_does_not_rescue_an_allow_list_that_names_nothing(tmp_path):
    run = write_run(tmp_path / "run.json", UNJUDGED, {"name": "test_c", "outcome": "mismatch"})
    manifest = write_manifest(tmp_path / "m.yaml", {"tests": ["other"], "status": "allowed"})
    assay("classify", run, "--manifest", manifest, "--out", tmp_path / "out", status=1)


def test_a_run_that_skipped_everything_fails(tmp_path):
    out = tmp_path / "out"
    manifest = write_manifest(tmp_path / "m.yaml", {"tests": ["*"], "status": "disabled", "run": False})
    assay("test", write_neg_case(tmp_path / "a"), "--manifest", manifest, "--out", out, status=1)
    assert ET.parse(out / "junit.xml").getroot().get("failures") == "1"


def test_a_pytest_test_says_it_with_a_skip(tmp_path):
    (tmp_path / "test_it.py").write_text(
        "import pytest\ndef test_a(): pass\ndef test_b(): pytest.skip('unjudged: open')"
    )
    manifest = write_manifest(tmp_path / "m.yaml", {"tests": ["test_b"], "status": "disabled"})
    command = [sys.executable, "-m", "pytest", "-p", "onnx_assay.pytest_plugin", "--assay-manifest", manifest]
    env = {"PYTHONPATH": ROOT / "build/python"}
    for flags, status in ((["--assay-strict"], 1), (["-k", "test_b"], 0), (["--junitxml=junit.xml"], 0)):
        done = subprocess.run(command + flags, cwd=tmp_path, env=env, capture_output=True, text=True)
        assert (done.returncode, "1 unjudged" in done.stdout) == (status, True), done.stdout + done.stderr
    assay("classify", tmp_path / "junit.xml", "--out", tmp_path / "out")
    assert field_of(tmp_path / "out", "outcome") == {"test_a": "pass", "test_b": "unjudged"}
