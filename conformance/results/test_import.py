import json

import pytest
from harness import ROOT, SHARED, assay, field_of, refusal, results_in, write_manifest, write_neg_case

PYTEST = """<testsuites><testsuite name="pytest" timestamp="2027-01-02T03:04:05.678+01:00">
<testcase classname="t.OnnxBackendNodeModelTest" name="test_abs_cpu"/>
<testcase classname="t.OnnxBackendNodeModelTest" name="test_abs_cuda"><skipped message="no device"/></testcase>
<testcase classname="t.OnnxBackendNodeModelTest" name="test_add_cpu">
<failure message="Not equal to tolerance"/></testcase>
<testcase classname="t.OnnxBackendNodeModelTest" name="test_det_2d_cpu">
<failure message="NotImplementedError"/></testcase>
<testcase classname="t.OnnxBackendNodeModelTest" name="test_neg_cpu"/>
<testcase classname="t.OnnxBackendNodeModelTest" name="test_neg_cpu"><error message="in teardown"/></testcase>
</testsuite></testsuites>"""

CTEST = """<testsuite name="ctest">
<testcase name="INTERPRETER.good" classname="INTERPRETER.good" status="run"/>
<testcase name="INTERPRETER.bad" classname="INTERPRETER.bad" status="fail"><failure message=""/></testcase>
<testcase name="INTERPRETER.off" classname="INTERPRETER.off" status="disabled"/>
</testsuite>"""

GOOGLETEST_XML = """<testsuites><testsuite name="INTERPRETER">
<testcase name="good" status="run" result="completed" classname="INTERPRETER"/>
<testcase name="bad" status="run" result="completed" classname="INTERPRETER"><failure message="x.cpp:1"/></testcase>
<testcase name="DISABLED_off" status="notrun" result="suppressed" classname="INTERPRETER"/>
</testsuite></testsuites>"""

GOOGLETEST_TESTS = [
    {"name": "good", "status": "RUN", "result": "COMPLETED", "time": "0.5s"},
    {"name": "bad", "status": "RUN", "result": "COMPLETED", "failures": [{"failure": "x.cpp:1"}]},
    {"name": "DISABLED_off", "status": "NOTRUN", "result": "SUPPRESSED"},
]
GOOGLETEST_JSON = json.dumps({"testsuites": [{"name": "INTERPRETER", "testsuite": GOOGLETEST_TESTS}]})


def test_pytest_results_meet_rules_through_the_official_suite(tmp_path):
    (tmp_path / "junit.xml").write_text(PYTEST)
    manifest = write_manifest(tmp_path / "m.yaml", {"ops": ["Det", "Add"], "status": "unsupported"})
    assay("classify", tmp_path / "junit.xml", "--manifest", manifest, "--out", tmp_path / "out", status=1)
    assert field_of(tmp_path / "out", "class") == {
        "test_abs": "passing",
        "test_abs_cuda": "skipped",
        "test_add": "regression",  # a rule does not excuse wrong values
        "test_det_2d": "unsupported",
        "test_neg": "regression",
    }
    assert results_in(tmp_path / "out")["started"] == "2027-01-02T02:04:05Z"


@pytest.mark.parametrize("report", [CTEST, GOOGLETEST_XML, GOOGLETEST_JSON], ids=["ctest", "xml", "json"])
def test_an_ngraph_manifest_applies_to_cpp_tests(tmp_path, report):
    (tmp_path / "report").write_text("\ufeff" + report.replace("\n", "\r\n"))
    manifest = tmp_path / "unit_test.manifest"
    manifest.write_text("# Not supported\nINTERPRETER.bad\nCPU.good\n\n# Temporarily disabled\noff\n")
    assay("classify", tmp_path / "report", "--manifest", manifest, "--out", tmp_path / "out")
    assert field_of(tmp_path / "out", "class") == {"good": "passing", "bad": "unsupported", "off": "disabled"}


def in_ctest(status, mark, message, output=""):
    children = f'<{mark} message="{message}"/><system-out>{output}</system-out>'
    return f'<testcase name="t" status="{status}">{children}</testcase>'


@pytest.mark.parametrize(
    ("element", "outcome"),
    [
        ('<testcase name="t"><skipped message="no"/><error message="failed on teardown"/></testcase>', "error"),
        ('<testcase name="t"><failure/><skipped/></testcase>', "error"),
        ('<testcase name="t"><failure message="Sigmoid is not implemented"/></testcase>', "refused"),
        ('<testcase name="t"><failure message="NOT_IMPLEMENTED : no kernel. Version mismatch"/></testcase>', "refused"),
        ('<testcase name="t"><failure message="Not equal, as Sin is not supported"/></testcase>', "mismatch"),
        ('<testcase name="t"><failure message="ONNX Runtime only *guarantees* support for"/></testcase>', "refused"),
        ('<testcase name="t"><failure message="cgen.UnsupportedFormatError: Swish"/></testcase>', "refused"),
        ('<testcase name="t"><failure message="io.UnsupportedOperation: fileno"/></testcase>', "error"),
        ('<testcase name="t"><failure message="No Op registered for Swish"/></testcase>', "refused"),
        ('<testcase name="t"><failure message="TypeError: unsupported operand type(s) for +"/></testcase>', "error"),
        ('<testcase name="t"><failure message="a.cpp:1&#10;Value of: unsupported()"/></testcase>', "mismatch"),
        ('<testcase name="t"><skipped type="pytest.xfail" message="not supported"/></testcase>', "error"),
        ('<testcase name="" classname=""><failure message="in SetUpTestSuite"/></testcase>', "error"),
        ('<error message="in set-up"/>', "error"),
        (in_ctest("notrun", "skipped", "Unable to find executable"), "error"),
        (in_ctest("notrun", "skipped", "Fixture dependency failed"), "error"),
        (in_ctest("notrun", "skipped", "SKIP_RETURN_CODE=77"), "not_run"),
        (in_ctest("fail", "failure", "NUMERICAL"), "crash"),
        (in_ctest("fail", "failure", "Failed", "loading\nDet is not implemented\n"), "refused"),
        (in_ctest("fail", "failure", "Failed", "warning: AVX is not supported\nout of memory\n"), "error"),
        (in_ctest("fail", "failure", "Failed", "Expected equality of these values\n1 FAILED TEST\n"), "mismatch"),
    ],
)
def test_what_each_tool_writes_gets_its_outcome(tmp_path, element, outcome):
    (tmp_path / "junit.xml").write_text(f"<testsuite>{element}</testsuite>")
    flags = ["--suite", write_neg_case(tmp_path / "a"), "--out", tmp_path / "out"]
    assay("classify", tmp_path / "junit.xml", *flags, status=1)
    assert list(field_of(tmp_path / "out", "outcome").values()) == [outcome]


def test_our_own_reports_read_back(tmp_path):
    write_neg_case(tmp_path / "suite/test_a")
    write_neg_case(tmp_path / "suite/test_b", 1)
    assay("test", tmp_path / "suite", "--out", tmp_path / "run", status=1)
    for file, failure in {"results.json": "mismatch", "junit.xml": "mismatch", "report.json": "error"}.items():
        assay("classify", tmp_path / "run" / file, "--out", tmp_path / "out", status=1)
        assert field_of(tmp_path / "out", "outcome") == {"test_a": "pass", "test_b": failure}


def test_results_of_format_1_open_whole(tmp_path):
    stored = ROOT / "test_data/results_format_1.json"
    assay("report", stored, "--out", tmp_path, status=1)
    expected = json.loads(stored.read_text())
    expected["counts"]["unjudged"] = 0
    assert results_in(tmp_path) == expected


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "it is empty"),
        ("<testsuite>\n<testcase", "line 2"),
        ("<html/>", "no test"),
        ('{"format": 2, "cases": []}', "upgrade"),
        ('{"format": 1, "cases": [{"name": "a", "outcome": "fine"}]}', "case 'a'"),
        ("[" * 100000 + "]" * 100000, "nests"),
    ],
    ids=range(6),
)
def test_bad_results_are_refused(tmp_path, content, cause):
    (tmp_path / "bad").write_text(content)
    line = refusal("classify", tmp_path / "bad", "--out", tmp_path / "out")
    assert str(tmp_path / "bad") in line and cause in line


@pytest.mark.skipif(not SHARED.exists(), reason="the shared skip lists are absent")
def test_the_scoreboard_classifies_under_onnxruntimes_own_list(tmp_path):
    lists = SHARED / "skiplists"
    filters = lists / "onnxruntime/onnx_backend_test_series_filters.jsonc"
    assay("classify", lists / "backend-scoreboard/ort-report.json", "--manifest", filters, "--out", tmp_path, status=1)
    counts = results_in(tmp_path)["counts"]
    assert (counts["passing"] + counts["fixed"], counts["fixed"], sum(counts.values())) == (1571, 285, 1914)


def googletest_report(folder, **test):
    suite = {"name": "S", "testsuite": [{"name": "a", **test}]}
    (folder / "in.json").write_text(json.dumps({"timestamp": "2026-05-06 07:08:09", "testsuites": [suite]}))
    return folder / "in.json", "--out", folder / "out"


def test_googletests_words_are_read_in_any_case_and_no_others(tmp_path):
    assay("classify", *googletest_report(tmp_path, status=" run", result="Completed", time=None))
    results = json.loads((tmp_path / "out/results.json").read_text())
    assert (results["cases"][0]["outcome"], results["started"]) == ("pass", "2026-05-06T07:08:09Z")
    assert "test 'S.a': 'status' is 'RAN'" in refusal("classify", *googletest_report(tmp_path, status="ran"))


@pytest.mark.parametrize("number", [1.5, 1e19, 2**32 + 1])
def test_a_number_is_not_cast_to_fit(tmp_path, number):
    (tmp_path / "in.json").write_text(json.dumps({"format": 1, "shard": number, "cases": []}))
    assert "is not a whole number of 32 bits" in refusal("classify", tmp_path / "in.json", "--out", tmp_path / "out")
