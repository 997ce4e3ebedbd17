"""No command replaces or removes a file that assay did not write."""

import json
import os
import re
import shutil
import subprocess

import numpy as np
import onnx
import pytest
from golden_command import contents, load, save_cases, stored, tensor
from harness import ASSAY, assay, parse, refusal, write_neg_case, write_tensor

import onnx_assay

EXPORTER = """#!/bin/sh
mkdir -p "$4/node/test_$CASE" && echo model > "$4/node/test_$CASE/model.onnx" && echo 9.1 > "$4/ONNX_VERSION"
"""
FAILING = ["--backend", "exec:false {model}"]
# Each runs in the folder that it reads and writes.
COMMANDS = {
    "run": ["run", "net.onnx", "--input", "x=x.npy"],
    "test": ["test", "suite"],
    "classify": ["classify", "history/1"],
    "report": ["report", "history"],
    "report of one run": ["report", "history/1"],
    "triage": ["triage", "list.txt", "--results", "history/1", "--write"],
    "diff": ["diff", "net.onnx", "--backend", "reference"],
    "reduce": ["reduce", "net.onnx", *FAILING, "--force"],
    "hunt": ["hunt", "--backend", "reference", "--graphs", "2", "--jobs", "1"],
    "golden": ["golden", "net.onnx", "--force"],
    "golden of a suite": ["golden", "suite", "--force"],
    "golden as json": ["golden", "kernels", "--format", "json", "--force"],
    "generate": ["generate", "--op", "Not", "--force"],
    "suite export": ["suite", "export", "--python", "./exporter", "--force"],
    "suite diff": ["suite", "diff", "suite", "suite/a"],
    "manifest init": ["manifest", "init", "history/1", "--force"],
    "manifest convert": ["manifest", "convert", "list.txt", "--force"],
}
LOOKALIKES = {
    ".json": '{"format": 1, "owner": "me"}\n',
    ".xml": '<?xml version="1.0"?>\n<testsuites><testsuite name="pytest" tests="1"/></testsuites>\n',
    ".html": "<!doctype html>\n<html><h1>PASS</h1></html>\n",
    ".md": "# PASS: my notes\n",
}


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    for name in "ab":
        write_neg_case(folder / "suite" / name, name == "b")
    for night in "12":
        assay("test", folder / "suite", "--night", f"2027-01-0{night}", "--out", folder / "history" / night, status=1)
    shutil.copy(folder / "suite/a/model.onnx", folder / "net.onnx")
    np.save(folder / "x.npy", np.ones((2, 3), np.float32))
    save_cases(folder / "kernels", "Neg", {"inputs": {"x": tensor([1])}, "outputs": {"y": {}}})
    (folder / "list.txt").write_text("a\nb\n")
    (folder / "notes.txt").write_text("mine")
    (folder / "exporter").write_text(EXPORTER)
    (folder / "exporter").chmod(0o755)
    return folder


@pytest.fixture
def project(original, tmp_path):
    return shutil.copytree(original, tmp_path / "project")


def attempt(project, words, out, case="a"):
    out = f"{out}/skips.yaml" if words[0] == "manifest" else out
    done = subprocess.run(
        [ASSAY, *words, "--out", out], cwd=project, capture_output=True, text=True, env={**os.environ, "CASE": case}
    )
    assert done.returncode in (0, 1, 2), done.stderr
    return done


def assert_unchanged(project, before):
    after = contents(project)
    assert [name for name in before if after.get(name) != before[name] and name != "list.txt"] == []


def test_the_sweep_has_every_command_that_writes():
    def writers_in(*command):
        shown = assay(*command, "--help")
        below = re.findall(r"^  ([a-z]+)  ", shown.partition("SUBCOMMANDS:")[2], re.MULTILINE)
        found = {" ".join(command)} if re.search(r"^ +--(out|force|write) ", shown, re.MULTILINE) else set()
        return found.union(*(writers_in(*command, name) for name in below))

    writers = writers_in()
    assert len(writers) > 10 and writers <= COMMANDS.keys()


@pytest.mark.parametrize("command", COMMANDS)
def test_the_commands_own_input_and_its_neighbours_stay(project, command):
    before = contents(project)
    for out in (".", "suite", "suite/a", "suite/a/test_data_set_0", "kernels"):
        attempt(project, COMMANDS[command], out)
        assert_unchanged(project, before)


@pytest.mark.parametrize("command", COMMANDS)
def test_a_users_file_with_one_of_our_names_stays(project, command):
    for _ in range(2):  # what it wrote, it may replace
        done = attempt(project, COMMANDS[command], "out")
        assert done.returncode != 2, done.stderr
    names = [name for name in contents(project / "out") if "_v1_bool_" not in name or "plain" in name]
    assert names
    for name in [*names, "journal.jsonl", "last_complete.json", "site.json"]:
        for is_link in (False, True):
            shutil.rmtree(project / "out")
            file = project / "out" / name
            file.parent.mkdir(parents=True)
            (project / "mine" if is_link else file).write_text(LOOKALIKES.get(file.suffix, "mine"))
            if is_link:
                file.symlink_to(project / "mine")
            before = contents(project)
            done = attempt(project, COMMANDS[command], "out")
            assert_unchanged(project, before)
            assert file.is_symlink() == is_link
            assert done.returncode == 2 or name not in names, name


@pytest.mark.parametrize("command", ["reduce", "golden", "golden as json", "generate", "suite export", "run"])
def test_what_the_user_adds_to_our_folders_stays(project, command):
    attempt(project, COMMANDS[command], "out")
    added = {}
    for folder in [project / "out", *filter(os.path.isdir, (project / "out").rglob("*"))]:
        (folder / "notes.txt").write_text("mine")
        added[str((folder / "notes.txt").relative_to(project))] = b"mine"
    done = attempt(project, COMMANDS[command], "out")
    assert_unchanged(project, added)
    assert done.returncode == (2 if command == "suite export" else 0), done.stderr


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("golden", "net/data.json"),
        ("golden", "net/model.onnx"),
        ("reduce", "model.onnx"),
        ("run", "output_0.pb"),
        ("manifest init", "skips.yaml"),
        ("suite export", "node/test_a/model.onnx"),
    ],
)
def test_an_edit_to_one_of_our_files_stays(project, command, name):
    attempt(project, COMMANDS[command], "out")
    with (project / "out" / name).open("a") as file:
        file.write(" \n")
    before = contents(project)
    assert f"{name} would be replaced" in attempt(project, COMMANDS[command], "out").stderr
    assert contents(project) == before


def test_reduce_does_not_advise_force_for_a_folder_of_the_users(project):
    for model in ("suite/a/model.onnx", "net.onnx"):
        assert "--force" not in refusal("reduce", project / model, *FAILING, "--out", project / "suite/a")


def test_a_list_is_not_converted_onto_itself(project):
    refusal("manifest", "convert", project / "list.txt", "--force", "--out", project / "list.txt")
    assert (project / "list.txt").read_text() == "a\nb\n"


def test_an_export_replaces_the_last_one_whole(project):
    for case, has_record in (("a", True), ("b", True), ("b", False)):
        if not has_record:  # as the first release left it
            (project / "out/.exported").unlink()
        assert attempt(project, COMMANDS["suite export"], "out", case).returncode == 0
        assert os.listdir(project / "out/node") == [f"test_{case}"]


def test_pythons_forms(project, monkeypatch):
    monkeypatch.chdir(project)
    for name in ("index.html", "summary.md", "diff.json"):
        (project / name).write_text("mine")
    before = contents(project)
    for call in (
        lambda: onnx_assay.run_suite("suite", out="."),
        lambda: onnx_assay.classify("history/1", out="."),
        lambda: onnx_assay.triage("list.txt", results="history/1", write=True, out="."),
        lambda: onnx_assay.diff("net.onnx", backend="reference", out="."),
        lambda: onnx_assay.reduce("net.onnx", ".", backend=FAILING[1], force=True),
        lambda: onnx_assay.golden("suite/b", out="suite", force=True),
    ):
        with pytest.raises(onnx_assay.InvalidError, match="another --out"):
            call()
    assert contents(project) == before


def test_a_handwritten_case_is_refreshed_around_the_users_files(tmp_path):
    case = tmp_path / "suite/neg"
    for name, x in (("test_data_set_1", 1), ("test_data_set_large", 2)):
        write_tensor(case / name / "input_0.pb", np.float32([x]))
    (case / "model.onnxtxt").write_text(onnx.printer.to_text(parse("g (float[1] x) => (float[1] y) { y = Neg(x) }")))
    (case / "make.py").write_text("print()")
    (case / "data.json").write_text(json.dumps({"owner": "me", "rtol": 0.01}))
    write_tensor(case / "test_data_set_large/output_0.pb", np.float32([-2]))
    refresh = ["golden", case.parent, "--out", case.parent, "--force"]
    before = contents(case)
    for _ in range(2):
        assay(*refresh)
        assert_unchanged(case, before)
    assert stored(case, "output_0", 1).tolist() == [-1]
    assert not (case / "model.onnx").exists()
    assert "0 wrong, 0 stale" in assay("golden", "--check", case)

    write_tensor(case / "test_data_set_1/input_0.pb", np.float32([5]))
    assay(*refresh)
    assert stored(case, "output_0", 1).tolist() == [-5]
    write_tensor(case / "test_data_set_large/input_0.pb", np.float32([7]))
    before = contents(case)
    assert "output_0.pb differs from the computed output" in assay(*refresh, status=2)
    assert contents(case) == before


def test_an_edited_json_golden_is_refreshed_with_its_edits(project):
    out = project / "out"
    assay("golden", project / "kernels", "--format", "json", "--out", out)
    filled = load(out / "ai.onnx.Neg/test.json")
    filled["cases"].append({"name": "two", "inputs": {"x": tensor([2])}, "outputs": {"y": {}}})
    (out / "ai.onnx.Neg/test.json").write_text(json.dumps(filled))
    assay("golden", out, "--format", "json", "--out", out, "--force")
    assert load(out / "ai.onnx.Neg/test.json")["cases"][1]["outputs"]["y"]["data"]["values"] == [-2]


def test_a_list_of_the_first_release_is_kept_unless_it_is_the_same(project):
    attempt(project, COMMANDS["manifest convert"], "out")
    file = project / "out/skips.yaml"
    file.write_text(file.read_text().rpartition("# Written by assay")[0])
    before = file.read_text()
    assert [attempt(project, COMMANDS["manifest convert"], "out").returncode for _ in range(2)] == [0, 0]
    assert "would be replaced" in attempt(project, COMMANDS["manifest init"], "out").stderr
    assert file.read_text() == before
