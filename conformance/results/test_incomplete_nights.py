"""A night with a killed or missing shard: its site, and the night after it."""

import json
import shutil
import subprocess

import pytest
from harness import ASSAY, ROOT, assay, field_of, refusal, results_in, write_manifest, write_neg_case


@pytest.fixture
def run(tmp_path):
    """Runs a shard of a night, under a list that excuses any failure unless the test passed in the baseline."""
    for name in "abcd":
        write_neg_case(tmp_path / "suite" / name)
    manifest = write_manifest(tmp_path / "m.yaml", {"tests": ["*"], "status": "disabled"})

    def run(night, shard, *flags, status=0):
        out = tmp_path / f"history/{night}/{shard[0]}"
        flags = ["--manifest", manifest, "--night", f"2027-01-0{night}", "--shard", shard, "--out", out, *flags]
        return assay("test", tmp_path / "suite", *flags, status=status)

    return run


def kill_at_case_d(tmp_path, *flags):
    script = tmp_path / "backend"
    script.write_text(f"""#!/bin/sh
case "$1" in */d/*) [ ! -e '{tmp_path}/armed' ] || {{ echo > '{tmp_path}/armed'; sleep 600; }} ;; esac
exec '{ASSAY}' run "$1" --input "x=$2" --out "$3"
""")
    (tmp_path / "armed").touch()
    process = subprocess.Popen([ASSAY, "test", tmp_path / "suite", "--jobs", "1", *flags])
    while not (tmp_path / "armed").read_text():
        with pytest.raises(subprocess.TimeoutExpired):
            process.wait(0.01)
    process.kill()
    process.wait()
    (tmp_path / "armed").unlink()


@pytest.mark.parametrize("fate", ["missing", "killed", "never started"])
def test_the_site_shows_the_night_failing_and_the_next_one_finds_what_broke(tmp_path, run, fate):
    script, history, site = tmp_path / "backend", tmp_path / "history", tmp_path / "history/site"
    working = f'#!/bin/sh\nexec \'{ASSAY}\' run "$1" --input "x=$2" --out "$3"\n'
    script.write_text(working)
    script.chmod(0o755)
    backend = ["--backend", f"exec:{script} {{model}} {{inputs}} {{output_dir}}"]
    run(1, "1/2", *backend)
    run(1, "2/2", *backend)
    assay("report", history, "--out", site)
    run(2, "1/2", *backend, "--baseline", history / "1")
    if fate == "killed":
        kill_at_case_d(tmp_path, *backend, "--night", "2027-01-02", "--shard", "2/2", "--out", history / "2/2")
    elif fate == "never started":
        script.unlink()
        run(2, "2/2", *backend, status=2)
    script.write_text(working)
    script.chmod(0o755)

    printed = assay("report", history, "--out", site, status=1)
    verdict = {
        "missing": "shard 2/2 is missing, about 2 cases did not finish",
        "killed": "1 case did not finish",
        "never started": "2 cases did not finish",
    }
    assert f"backend, 2027-01-02: FAIL: {verdict[fate]}" in printed
    [line] = json.loads((site / "site.json").read_text())["backends"]
    assert [(night["complete"], night["green"]) for night in line["nights"]] == [(True, True), (False, False)]
    assert not (site / "junit.xml").exists()  # the first night's, which is green

    write_neg_case(tmp_path / "suite/d", 1)
    for baseline in (history, site, site / "backend", site / "backend/results.json"):
        run(3, "2/2", *backend, "--baseline", baseline, status=1)
        assert field_of(history / "3/2", "class")["d"] == "regression"
        assert field_of(history / "3/2", "change") == {"b": None, "d": "broke"}
    for baseline in (history / "2", site / "backend/junit.xml", site / "backend/report.json"):
        assert "would hide regressions" in run(3, "2/2", *backend, "--baseline", baseline, status=2)


def test_a_history_needs_no_complete_first_night_and_leaves_tonight_out(tmp_path, run):
    run(1, "1/2")
    assert "only shard 1/2" in run(2, "2/2", "--baseline", tmp_path / "history/1/1")
    shutil.rmtree(tmp_path / "history/2")
    write_neg_case(tmp_path / "suite/a", 1)
    for _ in range(2):
        assert "count as new" in run(2, "1/1", "--baseline", tmp_path / "history", status=1)


def test_a_journal_of_format_1_is_read_and_a_newer_one_refused(tmp_path):
    stored = (ROOT / "test_data/journal_format_1.jsonl").read_text()
    (tmp_path / "journal.jsonl").write_text(stored + '{"name": "cut o')
    assay("classify", tmp_path, "--out", tmp_path / "out", status=1)
    assert field_of(tmp_path / "out", "outcome") == {"a": "pass", "b": "mismatch"}
    assert results_in(tmp_path / "out")["planned"] == 3
    (tmp_path / "journal.jsonl").write_text(stored.replace('{"format":1', '{"format":2', 1))
    case = write_neg_case(tmp_path / "a")
    assert "upgrade onnx-assay" in refusal("report", tmp_path, "--out", tmp_path / "out")
    assert "upgrade onnx-assay" in refusal("test", case, "--resume", "--out", tmp_path)
