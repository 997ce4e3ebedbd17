"""Runs that hold only some of the tests: filtered, skipped or cut short."""

import json
import shutil

import pytest
from harness import assay, field_of, results_in, write_manifest, write_neg_case


@pytest.fixture
def suite(tmp_path):
    for name in "abcd":
        write_neg_case(tmp_path / f"suite/test_{name}")
    return tmp_path / "suite"


@pytest.mark.parametrize("in_one_folder", [False, True])
@pytest.mark.parametrize("partial", ["filtered", "skipped"])
def test_a_partial_run_does_not_become_the_baseline(tmp_path, suite, in_one_folder, partial):
    history = tmp_path / "history"
    skip_all = write_manifest(tmp_path / "m.yaml", {"tests": ["*"], "status": "disabled", "run": False})

    def run(night, *flags, status=0):
        out = history if in_one_folder else history / str(night)
        return assay("test", suite, "--night", f"2027-01-0{night}", "--out", out, *flags, status=status)

    run(1)
    for night in (2, 3):
        flags = ["--filter", "test_a"] if partial == "filtered" else ["--manifest", skip_all]
        run(night, "--baseline", history, *flags, status=partial == "skipped")
    for name in "cd":
        shutil.rmtree(suite / f"test_{name}")
    printed = run(4, "--baseline", history, status=1)
    assert "2 tests vanished" in printed and "the baseline is the run of 2027-01-01" in printed


def test_runs_with_one_filter_are_each_others_baseline(tmp_path, suite):
    run = ["test", suite, "--filter", "test_[ab]", "--out", tmp_path / "out"]
    assay(*run)
    shutil.rmtree(suite / "test_b")
    assert "1 test vanished" in assay(*run, "--baseline", tmp_path / "out", status=1)
    unfiltered = ["test", suite, "--baseline", tmp_path / "out", "--out", tmp_path / "next"]
    assert "was filtered, and would hide regressions" in assay(*unfiltered, status=2)


def test_a_filtered_run_does_not_speak_for_its_backend_in_a_site(tmp_path, suite):
    history, site = tmp_path / "history", tmp_path / "site"

    def lines_after(night, *flags, status, site_status):
        assay("test", suite, "--night", f"2027-01-0{night}", "--out", history / str(night), *flags, status=status)
        assay("report", history, "--out", site, status=site_status)
        return {b["name"]: b["nights"][-1]["green"] for b in json.loads((site / "site.json").read_text())["backends"]}

    write_neg_case(suite / "test_d", 1)
    assay("test", suite, "--night", "2027-01-01", "--out", history / "1", status=1)
    lines = lines_after(2, "--filter", "test_a", status=0, site_status=1)
    assert lines == {"reference": False, "reference, only test_a": True}
    write_neg_case(suite / "test_d")
    assert lines_after(3, status=0, site_status=0) == {"reference": True}


def junit(tmp_path, body, header=""):
    (tmp_path / "junit.xml").write_text(
        f'<testsuites><testsuite name="pytest" {header}>{body}</testsuite></testsuites>'
    )
    return tmp_path / "junit.xml"


def case(name, mark=""):
    return f'<testcase classname="t.OnnxBackendNodeModelTest" name="{name}_cpu">{mark}</testcase>'


FAILURE = '<failure message="wrong"/>'


@pytest.mark.parametrize(
    ("body", "header", "finding"),
    [
        (case("test_a", "<skipped/>"), "", "no case was judged"),
        (case("test_a"), 'tests="1914" failures="3"', "header counts 1914 tests and 3 failures"),
        (case("test_a"), 'tests="1914" failures="0"', "header counts 1914 tests"),
        (case("test_a"), 'tests="1" errors="1"', "header counts"),
        (case("test_a") + '<testcase name="mod"><error message="collection failure"/></testcase>', "", "could not run"),
        (case("test_a") + '<error message="in set-up"/>', "", "1 regression"),
        (case("test_a") + '<testcase name="(the run)"><failure type="incomplete"/></testcase>', "", "did not finish"),
        (case("test_a") + '<testcase name="b"><failure type="vanished"/></testcase>', "", "1 test vanished"),
        (
            case("test_a", FAILURE)
            + '<testcase name="b" file="t.cc" line="7"><skipped message="t.cc:7&#10;"/></testcase>',
            "",
            "GoogleTest stopped at a failure",
        ),
    ],
    ids=range(9),
)
def test_no_list_excuses_a_report_that_lacks_tests(tmp_path, body, header, finding):
    manifest = write_manifest(tmp_path / "m.yaml", {"tests": ["*"], "status": "disabled"})
    flags = ["--manifest", manifest, "--suite", write_neg_case(tmp_path / "other"), "--out", tmp_path / "out"]
    assert finding in assay("classify", junit(tmp_path, body, header), *flags, status=1)
    assert finding in assay("report", tmp_path / "out", "--out", tmp_path / "site", status=1)


def test_the_suite_tells_a_run_that_was_cut_short_from_a_choice_of_tests(tmp_path, suite):
    manifest = write_manifest(tmp_path / "m.yaml", {"tests": ["test_b", "test_acos"], "status": "disabled"})
    flags = ["--manifest", manifest, "--out", tmp_path / "out"]
    cut = junit(tmp_path, case("test_a") + case("test_b", FAILURE))
    assert "stopped at test_b, and 2 of the suite's" in assay("classify", cut, "--suite", suite, *flags, status=1)
    assert not results_in(tmp_path / "out")["complete"]
    assay("classify", cut, "--suite", suite, "--filter", "test_[ab]", *flags)
    chosen = junit(tmp_path, case("test_b", FAILURE) + case("test_d"))
    assert "warning: 2 of the suite's tests have no result" in assay("classify", chosen, "--suite", suite, *flags)

    assay("classify", junit(tmp_path, case("test_abs") + case("test_acos", FAILURE)), *flags, status=1)
    assay("classify", junit(tmp_path, case("test_acos", FAILURE) + case("test_xor2d")), *flags)
    assert field_of(tmp_path / "out", "class") == {"test_acos": "disabled", "test_xor2d": "passing"}
