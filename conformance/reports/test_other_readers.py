"""The files that CI systems and ONNX's backend scoreboard read."""

import csv
import json
import re
import xml.etree.ElementTree as ET

import pytest
from harness import assay, refusal, write_manifest

# What Jenkins' junit-10.xsd allows of the elements that we write.
ATTRIBUTES = {
    "testsuites": {"name", "time", "tests", "failures", "errors"},
    "testsuite": {"name", "time", "tests", "failures", "errors", "skipped", "timestamp"},
    "testcase": {"name", "time", "classname"},
    "failure": {"type", "message"},
    "skipped": {"type", "message"},
    "system-out": set(),
}
CASES = [
    {"name": "add", "outcome": "pass", "ops": ["Add"], "seconds": 1e-5},
    {
        "name": "add_det",
        "outcome": "mismatch",
        "ops": ["Add", "Det"],
        "message": "got <1>",
        "log": "\x01",
        "seconds": 2,
    },
    {"name": "scaler", "outcome": "refused", "ops": ["ai.onnx.ml.Scaler"], "seconds": 0.5},
    {"name": "skipped", "outcome": "not_run", "ops": ["Loop"]},
]


@pytest.fixture
def classify(tmp_path):
    (tmp_path / "given.json").write_text(json.dumps({"format": 1, "backend": "mine", "suite": "s", "cases": CASES}))
    manifest = write_manifest(tmp_path / "m.yaml", {"tests": ["scaler"], "status": "unsupported"})
    return ["classify", tmp_path / "given.json", "--manifest", manifest, "--out", tmp_path / "out"]


def test_junit_suits_jenkins_and_gitlab(tmp_path, classify):
    assay(*classify, status=1)
    root = ET.parse(tmp_path / "out/junit.xml").getroot()
    for element in root.iter():
        assert element.attrib.keys() <= ATTRIBUTES[element.tag]
        assert re.fullmatch(r"\d+\.\d{3}", element.get("time", "0.000"))
    assert [root[0].get(key) for key in ("tests", "failures", "skipped", "time")] == ["4", "1", "2", "2.500"]
    assert "got <1>" in root.find(".//failure").text


def test_the_scoreboard_gets_the_suites_operators_from_one_run(tmp_path, classify):
    assay(*classify, status=1)
    [point] = json.loads((tmp_path / "out/trend.json").read_text())
    assert [point[key] for key in ("passed", "failed", "skipped", "total_ops")] == [1, 2, 1, 4]
    with (tmp_path / "out/nodes.csv").open(newline="") as file:
        status = {row["Op"]: row["None"] for row in csv.DictReader(file)}
    assert status.pop("Summary") == "1/4 node tests passed"
    assert status == {"Add": "Passed!", "Det": "Failed!", "Loop": "Failed!", "ai.onnx.ml.Scaler": "Failed!"}


def test_an_earlier_releases_junit_is_replaced_but_not_onnxs_own_nodes_csv(tmp_path, classify):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/junit.xml").write_text(
        '<?xml version="1.0"?>\n<testsuites tests="0" failures="0" errors="0" skipped="0">\n'
        ' <testsuite name="mine" timestamp="" tests="0" failures="0" errors="0" skipped="0" />\n</testsuites>\n'
    )
    assay(*classify, status=1)
    (tmp_path / "out/nodes.csv").write_text("Op,None\r\nAbs,Passed!\r\n")
    assert "nodes.csv would be replaced" in refusal(*classify)
