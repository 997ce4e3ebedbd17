"""A history is listed by its runs' headers, and cases are read only where they are needed."""

import json
import subprocess

import pytest
from harness import ASSAY, ROOT, assay, field_of, refusal, write_neg_case


@pytest.fixture
def history(tmp_path):
    """The case passes on the first two nights, and fails on the third."""
    for night, error in enumerate([0, 0, 1], 1):
        write_neg_case(tmp_path / "suite/a", error)
        out = tmp_path / f"history/{night}"
        assay("test", tmp_path / "suite", "--night", f"2027-01-0{night}", "--out", out, status=error)
    return tmp_path / "history"


def test_a_baseline_reads_the_cases_of_one_night(tmp_path, history):
    first = history / "1/results.json"
    first.write_text(first.read_text()[:-20])
    test = ["test", tmp_path / "suite", "--baseline", history, "--out", tmp_path / "out"]
    assay(*test, "--night", "2027-01-03", status=1)
    assert field_of(tmp_path / "out", "change") == {"a": "broke"}
    assert "1/results.json: it is not JSON" in refusal(*test, "--night", "2027-01-02")
    assert "1/results.json: it is not JSON" in refusal("report", history, "--out", tmp_path / "site")


@pytest.mark.parametrize("layout", [{}, {"indent": 1}, {"indent": 1, "sort_keys": True}])
def test_a_history_that_was_laid_out_anew_gives_the_same_site(tmp_path, history, layout):
    assay("report", history, "--out", tmp_path / "before", status=1)
    for file in history.glob("*/results.json"):
        file.write_text(json.dumps(json.loads(file.read_text()), **layout))
    assay("report", history, "--out", tmp_path / "after", status=1)
    site = (tmp_path / "after/site.json").read_text()
    assert site == (tmp_path / "before/site.json").read_text()
    assert json.loads(site)["backends"][0]["failures"][0]["last_good"] == "2027-01-02"


def test_a_long_header_is_read_whole(tmp_path):
    stored = json.loads((ROOT / "test_data/results_format_1.json").read_text())
    vanished = [f"test_that_is_gone_{i:04}" for i in range(2000)]
    (tmp_path / "given.json").write_text(json.dumps(stored | {"vanished": vanished}))
    assay("report", tmp_path / "given.json", "--out", tmp_path / "first", status=1)
    assert "2000 tests vanished" in assay("report", tmp_path / "first", "--out", tmp_path / "second", status=1)


def test_a_baseline_may_come_through_a_pipe(tmp_path, history):
    command = [ASSAY, "test", tmp_path / "suite", "--baseline", "/dev/stdin", "--out", tmp_path / "out"]
    assert subprocess.run(command, input=(history / "2/results.json").read_bytes()).returncode == 1
    assert field_of(tmp_path / "out", "change") == {"a": "broke"}
