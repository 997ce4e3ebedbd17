"""A command that fails leaves none of its earlier reports green."""

import pytest
from harness import assay, write_manifest, write_neg_case

GREEN = ('"passed": true', 'failures="0"', "# PASS", "# No finding", '<header class="good">', '"green": true')
COMMANDS = {
    "test": ["test", "a"],
    "classify": ["classify", "history/1"],
    "report": ["report", "history"],
    "diff": ["diff", "a", "--backend", "reference"],
    "triage": ["triage", "m.yaml", "--results", "history/1", "--suite", "a"],
}


@pytest.fixture
def out(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_neg_case(tmp_path / "a")
    write_manifest(tmp_path / "m.yaml")
    for night in "12":
        assay("test", "a", "--night", f"2027-01-0{night}", "--out", f"history/{night}")
    return tmp_path / "out"


def green_files(out):
    reports = [file for file in out.rglob("*.*") if not file.name.startswith("last_")]
    return [file.name for file in reports if any(mark in file.read_text() for mark in GREEN)]


@pytest.mark.parametrize(
    ("command", "names"),
    [
        *[
            (command, names)
            for command in ("test", "classify")
            for names in ("junit.xml", "results.json", "last_complete.json", "last_complete.json last_full.json")
        ],
        ("report", "index.html"),
        ("report", "reference/junit.xml"),
        ("diff", "diff.json"),
        ("triage", "summary.md"),
        ("triage", "triage.json"),
    ],
)
def test_a_users_file_in_the_way(out, command, names):
    assay(*COMMANDS[command], "--out", out)
    assert green_files(out)
    for name in names.split():
        (out / name).write_text("mine")
    assert "would be replaced" in assay(*COMMANDS[command], "--out", out, status=2)
    assert green_files(out) == []
    assert {(out / name).read_text() for name in names.split()} == {"mine"}
    if command in ("test", "classify") and names != "results.json":
        assert any('"outcome":"pass"' in file.read_text() for file in out.glob("*.json")), "the results are lost"


@pytest.mark.parametrize(
    ("command", "flags"),
    [
        ("test", ["--max-memory", "1x"]),
        ("diff", ["--no-such-flag"]),
        ("diff", ["--dump", "a"]),
        ("triage", ["--no-such-flag"]),
        ("triage", ["--backend", "onnxruntime"]),
    ],
)
def test_a_mistake_in_the_flags(out, command, flags):
    assay(*COMMANDS[command], "--out", out)
    assert green_files(out)
    assay(*COMMANDS[command], "--out", out, *flags, status=2)
    assert green_files(out) == []
