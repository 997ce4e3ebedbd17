import json
import os
import shutil
import signal
import subprocess
import time
import xml.etree.ElementTree as ET

import numpy as np
import pytest
from harness import (
    ASSAY,
    OFFICIAL,
    SHARED,
    UNRULY,
    assay,
    field_of,
    parse,
    read_tensor,
    refusal,
    results_in,
    write_case,
    write_manifest,
    write_neg_case,
    write_tensor,
)


def test_a_changed_output_is_a_regression_until_listed_and_fixed_once_restored(tmp_path):
    case = shutil.copytree(OFFICIAL / "node/test_add", tmp_path / "suite/test_add")
    stored = case / "test_data_set_0/output_0.pb"
    original = read_tensor(stored)
    changed = original.copy()
    changed[1, 2, 3] += 1
    write_tensor(stored, changed)
    out = tmp_path / "out"

    printed = assay("test", case, "--out", out, status=1)
    assert field_of(out, "class") == {"test_add": "regression"}
    assert "output 0 'sum': 1 of 60 elements differ; the worst is at [1, 2, 3]" in printed
    assert f"got {original[1, 2, 3]:.9g}, expected {changed[1, 2, 3]:.9g}" in printed
    assert ET.parse(out / "junit.xml").getroot().get("failures") == "1"

    for status in ("disabled", "unsupported"):
        manifest = write_manifest(tmp_path / "m.yaml", {"tests": ["test_add"], "status": status, "reason": "x"})
        assay("test", case, "--manifest", manifest, "--out", out)
        assert field_of(out, "class") == {"test_add": status}

    write_tensor(stored, original)
    assay("test", case, "--manifest", manifest, "--out", out)
    assert field_of(out, "class") == {"test_add": "fixed"}
    assay("test", case, "--manifest", manifest, "--out", out, "--strict", status=1)


@pytest.mark.parametrize(
    ("error", "flags", "outcome"),
    [
        (0.005, [], "pass"),
        (0.007, [], "mismatch"),
        (0.007, ["--rtol", 0.002], "pass"),
        (4 * 2**-21, ["--compare", "ulp"], "pass"),
        (5 * 2**-21, ["--compare", "ulp"], "mismatch"),
        # The limit is 80 * 2^-23 * 6 * sqrt(6) = 1.40e-4.
        (1.39e-4, ["--compare", "rms"], "pass"),
        (1.41e-4, ["--compare", "rms"], "mismatch"),
        (2**-21, ["--compare", "bound"], "mismatch"),
        (np.nan, [], "mismatch"),
    ],
)
def test_comparison_rules(tmp_path, error, flags, outcome):
    assay("test", write_neg_case(tmp_path / "a", error), *flags, "--out", tmp_path / "out", status=outcome != "pass")
    assert field_of(tmp_path / "out", "outcome") == {"a": outcome}


def test_each_kind_of_case_gets_its_outcome(tmp_path):
    suite = tmp_path / "suite"
    add = parse("g (int64[1] a) => (int64[1] b) { b = Add(a, a) }")
    write_case(suite / "integers_are_exact", add, [[10**6]], [[2 * 10**6 + 1]])
    write_case(suite / "second_data_set", add, [[1]], [[2]])
    write_case(suite / "second_data_set", add, [[2]], [[5]], data_set=1)
    write_neg_case(suite / "own_tolerance", 0.5, rtol=0.1)
    write_neg_case(suite / "should_be_rejected", expect_error=True)
    write_case(
        suite / "is_rejected", parse("g (int64[1] a) => (int64[1] b) { b = Div(a, a) }"), [[0]], [], expect_error=True
    )
    write_case(suite / "unknown_operator", parse("g (int64[1] a) => (int64[1] b) { b = Nope(a) }"), [[0]], [[0]])
    (write_neg_case(suite / "no_model") / "model.onnx").unlink()
    (write_neg_case(suite / "no_output") / "test_data_set_0/output_0.pb").unlink()
    (write_neg_case(suite / "no_input") / "test_data_set_0/input_0.pb").unlink()
    (write_neg_case(suite / "bad_settings") / "data.json").write_text('{"rtol": "loose"}')
    write_neg_case(suite / "loose_spelling", 0.5, **{" RTOL": 0.1, "Compare": "ONNX "})
    write_neg_case(suite / "loosely_rejected", **{"Expect-Error": True})

    assay("test", suite, "--out", tmp_path / "out", status=1)
    assert field_of(tmp_path / "out", "outcome") == {
        "integers_are_exact": "mismatch",
        "second_data_set": "mismatch",
        "own_tolerance": "pass",
        "should_be_rejected": "mismatch",
        "loose_spelling": "pass",
        "loosely_rejected": "mismatch",
        "is_rejected": "pass",
        "unknown_operator": "refused",
        **dict.fromkeys(["no_model", "no_output", "no_input", "bad_settings"], "invalid"),
    }
    assert field_of(tmp_path / "out", "message")["second_data_set"].startswith("test_data_set_1: ")


def test_a_run_that_cannot_do_its_job_says_why(tmp_path):
    case, out = write_neg_case(tmp_path / "suite/a"), tmp_path / "out"
    (tmp_path / "empty").mkdir()
    (tmp_path / "m.yaml").write_text("format: 1\nentries:\n  - tests: [a]\n    staus: disabled\n")
    assert "contains no test case" in refusal("test", tmp_path / "empty", "--out", out)
    assert "no case matches" in refusal("test", case, "--filter", "b*", "--out", out)
    assert "m.yaml:4" in refusal("test", case, "--manifest", tmp_path / "m.yaml", "--out", out)
    assert "No module named 'absent'" in refusal("test", case, "--backend", "python:absent", "--out", out)
    assert "YYYY-MM-DD" in refusal("test", case, "--night", "2027-1-9", "--out", out)
    assert "count from 1" in refusal("test", case, "--shard", "0/2", "--out", out)


def test_the_baseline_tells_each_change(tmp_path):
    suite, first, second = tmp_path / "suite", tmp_path / "first", tmp_path / "second"
    for name, error in {"breaks": 0, "heals": 1, "changes": 1, "stays": 1, "vanishes": 0}.items():
        write_neg_case(suite / name, error)
    assay("test", suite, "--out", first, status=1)

    shutil.rmtree(suite / "vanishes")
    for name, error in {"breaks": 1, "heals": 0, "stays": 2, "arrives": 0}.items():
        write_neg_case(suite / name, error)
    write_tensor(suite / "changes/test_data_set_0/output_0.pb", np.zeros(6, np.float32))
    manifest = write_manifest(tmp_path / "m.yaml", {"tests": ["*s"], "status": "disabled", "reason": "x"})
    assay("test", suite, "--baseline", first, "--manifest", manifest, "--out", second, status=1)

    changes = {"breaks": "broke", "heals": "fixed", "changes": "fails_differently", "stays": None, "arrives": "new"}
    assert field_of(second, "change") == changes
    assert results_in(second)["vanished"] == ["vanishes"]
    assert field_of(second, "class")["breaks"] == "regression"  # a pattern does not excuse what passed before


def start_and_wait_for_the_hang(tmp_path, *flags):
    for name in ("a", "b", "d"):
        write_neg_case(tmp_path / "suite" / name)
    write_neg_case(tmp_path / "suite/c", graph="hang_once")
    mark = tmp_path / "mark"
    arguments = ["test", tmp_path / "suite", "--backend", UNRULY, "--jobs", "1", "--out", tmp_path / "out"]
    process = subprocess.Popen(
        [ASSAY, *arguments, *flags], env={**os.environ, "UNRULY_MARK": str(mark)}, stdout=subprocess.DEVNULL
    )
    while not (mark.exists() and mark.read_text()):
        assert process.poll() is None
        time.sleep(0.01)
    return process, arguments, mark


def is_running(pid):
    try:
        with open(f"/proc/{pid}/stat") as stat:
            return stat.read().split()[2] != "Z"
    except OSError:
        return False


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT])
def test_a_stopped_run_is_not_green_and_resumes(tmp_path, how):
    process, arguments, mark = start_and_wait_for_the_hang(tmp_path)
    assert "another run is writing" in refusal(*arguments)
    process.send_signal(how)
    assert process.wait() != 0
    deadline = time.monotonic() + 10
    while any(map(is_running, mark.read_text().split())):
        assert time.monotonic() < deadline, "the worker, or its child, outlived the run"
        time.sleep(0.01)
    if how == signal.SIGINT:
        partial = results_in(tmp_path / "out")
        assert (partial["complete"], partial["passed"], len(partial["cases"])) == (False, False, 2)
        assay("report", tmp_path / "out", "--out", tmp_path / "site", status=1)
        assay("classify", tmp_path / "out/report.json", "--out", tmp_path / "site", status=1)

    recorded = [json.loads(line) for line in (tmp_path / "out/journal.jsonl").read_text().splitlines()[1:]]
    assay(*arguments, "--resume", env={"UNRULY_MARK": str(mark)})
    assert results_in(tmp_path / "out")["cases"][:2] == recorded  # with their times, so they did not run again
    assert field_of(tmp_path / "out", "outcome") == dict.fromkeys("abcd", "pass")


def test_a_killed_run_does_not_pass_for_the_one_before_and_resumes_what_was_held_back(tmp_path):
    assay("test", write_neg_case(tmp_path / "suite/a"), "--out", tmp_path / "out")
    manifest = write_manifest(tmp_path / "m.yaml", {"tests": ["b"], "status": "disabled", "run": False})
    process, arguments, mark = start_and_wait_for_the_hang(tmp_path, "--manifest", manifest)
    process.kill()
    process.wait()
    assert "--resume" in refusal("report", tmp_path / "out", "--out", tmp_path / "site")
    assert "did not finish" in assay("classify", tmp_path / "out/results.json", "--out", tmp_path / "site", status=1)

    shutil.copytree(tmp_path / "suite", tmp_path / "other")
    assert "another backend, suite" in refusal("test", tmp_path / "other", *arguments[2:], "--resume")
    assay(*arguments, "--resume", env={"UNRULY_MARK": str(mark)})
    assert field_of(tmp_path / "out", "outcome") == dict.fromkeys("abcd", "pass")


@pytest.mark.skipif(not SHARED.exists(), reason="the shared suites are absent")
def test_the_edge_cases_all_pass(tmp_path):
    assay("test", SHARED / "suites/edge", "--out", tmp_path)
    assert json.loads((tmp_path / "results.json").read_text())["counts"]["passing"] == 24


def test_resuming_keeps_no_pass_from_a_tolerance_that_is_gone(tmp_path):
    write_neg_case(tmp_path / "suite/b_loose", 0.5)
    manifest = write_manifest(tmp_path / "m.yaml", {"tests": ["b_loose"], "tolerance": {"atol": 1}})
    process, arguments, mark = start_and_wait_for_the_hang(tmp_path, "--manifest", manifest)
    process.kill()
    process.wait()
    assay(*arguments, "--resume", env={"UNRULY_MARK": str(mark)}, status=1)
    assert field_of(tmp_path / "out", "outcome")["b_loose"] == "mismatch"


def test_resuming_keeps_no_pass_from_another_build(tmp_path):
    backend = ["--backend", f"python:{shutil.copy(UNRULY.removeprefix('python:'), tmp_path)}"]
    process, arguments, mark = start_and_wait_for_the_hang(tmp_path, *backend)
    process.kill()
    process.wait()
    script = tmp_path / "unruly_backend.py"
    script.write_text(script.read_text().replace("lambda x: [-x])", "lambda x: [x, x])"))
    assert "has changed" in assay(*arguments, *backend, "--resume", env={"UNRULY_MARK": str(mark)}, status=1)
    assert field_of(tmp_path / "out", "outcome")["a"] == "mismatch"


@pytest.mark.parametrize(
    "change", ["edited", "copied with its times", "new data set", "lost model", "moved into place"]
)
def test_resuming_keeps_no_pass_of_a_case_that_has_changed(tmp_path, change):
    wrong = write_neg_case(tmp_path / "wrong/a", 1)
    for name in "bcd":
        write_neg_case(tmp_path / "wrong" / name)
    process, arguments, mark = start_and_wait_for_the_hang(tmp_path)
    process.kill()
    process.wait()
    case, output = tmp_path / "suite/a", "test_data_set_0/output_0.pb"
    {
        "edited": lambda: write_neg_case(case, 1),
        "copied with its times": lambda: shutil.copy2(wrong / output, case / output),
        "new data set": lambda: (wrong / "test_data_set_0").rename(case / "test_data_set_1"),
        "lost model": (case / "model.onnx").unlink,
        "moved into place": lambda: (case.parent.rename(tmp_path / "old"), wrong.parent.rename(case.parent)),
    }[change]()
    assay(*arguments, "--resume", env={"UNRULY_MARK": str(mark)}, status=1)
    assert field_of(tmp_path / "out", "class") == {"a": "regression"} | dict.fromkeys("bcd", "passing")


def test_resuming_keeps_no_pass_from_a_module_that_the_backend_imports(tmp_path, monkeypatch):
    script = tmp_path / "kernels.py"
    shutil.copy(UNRULY.removeprefix("python:"), script)
    (tmp_path / "front.py").write_text("from kernels import prepare")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    process, arguments, mark = start_and_wait_for_the_hang(tmp_path, "--backend", "python:front")
    process.kill()
    process.wait()
    script.write_text(script.read_text().replace("lambda x: [-x])", "lambda x: [x, x])"))
    printed = assay(*arguments, "--backend", "python:front", "--resume", env={"UNRULY_MARK": str(mark)}, status=1)
    assert "kernels.py has changed" in printed
    assert field_of(tmp_path / "out", "outcome")["a"] == "mismatch"


def test_a_flag_that_asks_for_more_is_not_passed_over(tmp_path):
    run = ["test", write_neg_case(tmp_path / "a", 1e-4), "--out", tmp_path / "out"]
    assay(*run)
    for limit in ("--max-ulp", "--rms-epsilons"):
        assay(*run, limit, 0, status=1)
        assert "has no effect" in refusal(*run, limit, 0, "--compare", "onnx")
        assert "--rtol 1: it has no effect" in refusal(*run, "--rtol", 1, limit, 0)
    assert "--atol 0: it has no effect when comparing by bound" in refusal(*run, "--atol", 0, "--compare", "bound")
    assert "--precision=double has no effect" in assay(*run, "--backend", UNRULY, "--precision", "double")
    assay(*run)
    for flag in (["--rtol", 0], ["--accumulator", "float16"], ["--filter", "a"]):
        assert "--backend" in refusal("manifest", "init", tmp_path / "out", *flag)
    assert "no case matches the filter b" in refusal(*run, "--filter", "a", "--filter", "b")


def test_a_list_with_a_dash_in_a_name_is_not_taken_for_a_filter(tmp_path):
    (tmp_path / "list.txt").write_text("test_abs:test_mobilenet-*")
    case = write_neg_case(tmp_path / "a", 1)
    assert "--dialect" in refusal("test", case, "--manifest", tmp_path / "list.txt", "--out", tmp_path / "out")


def test_a_glob_means_the_same_in_a_filter_and_in_a_manifest(tmp_path):
    for name in ("test_a", "test_b", "test_c"):
        write_neg_case(tmp_path / "suite" / name, 1)
    manifest = write_manifest(tmp_path / "m.yaml", {"tests": ["test_[ab]"], "status": "disabled"})
    assay("test", tmp_path / "suite", "--filter", "test_[!c]", "--manifest", manifest, "--out", tmp_path / "out")
    assert field_of(tmp_path / "out", "class") == {"test_a": "disabled", "test_b": "disabled"}


def test_an_allow_list_that_names_none_of_the_tests_passes_no_run(tmp_path):
    manifest = write_manifest(tmp_path / "m.yaml", {"tests": ["Other.*"], "status": "allowed"})
    flags = ["--manifest", manifest, "--out", tmp_path / "out"]
    assert "no case was judged" in assay("test", write_neg_case(tmp_path / "a", 1), *flags, status=1)
