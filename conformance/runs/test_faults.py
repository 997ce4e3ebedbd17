"""Every command that writes, under signals at seeded moments and on a full disk. ASSAY_KILLS sets how many moments."""

import hashlib
import json
import os
import random
import resource
import signal
import subprocess
import time
import xml.etree.ElementTree as ET
from pathlib import Path

import pytest
from harness import ASSAY, UNRULY, assay, field_of, refusal, results_in, write_manifest, write_neg_case

# Each starts a child of its own, which must not outlive the run either.
SCRIPTS = {
    "backend": f'sleep 600 &\nexec \'{ASSAY}\' run "$1" --input "x=$2" --out "$3"',
    "failing": "sleep 600 &\nexit 1",
    "exporter": """sleep 600 &
for name in a b c d e f; do mkdir -p "$4/node/$name" && echo $$ > "$4/node/$name/model.onnx" || exit 1; done
echo $$ > "$4/ONNX_VERSION\"""",
}
BACKEND = ["--backend", "exec:./backend {model} {inputs} {output_dir}"]
COMMANDS = {
    "test": ["test", "suite", *BACKEND, "--jobs", "2", "--out", "{out}"],
    "classify": ["classify", "history/1", "--out", "{out}"],
    "report": ["report", "history", "--out", "{out}"],
    "suite export": ["suite", "export", "--python", "./exporter", "--force", "--out", "{out}"],
    "suite diff": ["suite", "diff", "suite", "suite/a", "--out", "{out}"],
    "diff": ["diff", "suite/a", *BACKEND, "--out", "{out}"],
    "reduce": ["reduce", "suite/a", "--backend", "exec:./failing {model}", "--force", "--out", "{out}/case"],
    "manifest init": ["manifest", "init", "--suite", "suite", *BACKEND, "--force", "--out", "{out}/list.yaml"],
    "manifest convert": ["manifest", "convert", "list.txt", "--force", "--out", "{out}/list.yaml"],
    "triage": ["triage", "{out}/list.txt", "--suite", "suite", *BACKEND, "--write", "--out", "{out}"],
}
# A command removes these when it starts, so that an earlier verdict cannot pass for its own.
WITHDRAWN = {
    "diff": {"diff.json", "index.html"},
    "triage": {"triage.json", "summary.md", "index.html"},
    "report": {"site.json", "summary.md", "index.html"},
}
LIST = "# stale\na\n# still true\nb\n"


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("faults") / "la nuit d'été"
    for name in "abc":
        write_neg_case(folder / "suite" / name, name == "b")
    for name, script in SCRIPTS.items():
        (folder / name).write_text(f"#!/bin/sh\n{script}\n")
        (folder / name).chmod(0o755)
    for night in "12":
        assay("test", folder / "suite", "--night", f"2027-01-0{night}", "--out", folder / "history" / night, status=1)
    (folder / "list.txt").write_text(LIST)
    return folder


def start(home, command, out, scratch, prefix=(), **options):
    words = [word.replace("{out}", str(out)) for word in COMMANDS[command]]
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | options
    return subprocess.Popen([*prefix, ASSAY, *words], cwd=home, env={**os.environ, "TMPDIR": str(scratch)}, **options)


def finish(process):
    printed = process.communicate(timeout=120)[1]
    return process.returncode, printed


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def litter(*folders):
    return [path for folder in folders for path in folder.rglob(".assay*")]


def survivors(scratch):
    """The processes of a run, known by the TMPDIR that they inherit."""
    found = []
    for file in Path("/proc").glob("[0-9]*/environ"):
        try:
            found += [file.parent.name] * (f"TMPDIR={scratch}\0".encode() in file.read_bytes())
        except OSError:
            continue
    return found


def wait_until(condition):
    deadline = time.monotonic() + 20
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def assert_whole(out, before, withdrawn):
    after = contents(out)
    for name in before.keys() - after.keys() - {"journal.jsonl", "assay-unfinished.txt"} - withdrawn:
        # The run that was set aside goes only when a complete one has taken its place.
        assert Path(name).name == "last_complete.json" and results_in((out / name).parent)["complete"]
    for name, content in after.items():
        if name.endswith(".json"):
            json.loads(content)
        elif name.endswith(".xml"):
            ET.fromstring(content)
        elif name.endswith(".html"):
            assert content.rstrip().endswith(b"</html>")
        elif name.endswith(".yaml"):
            assert content == before[name]
    for path, digest in json.loads(after.get("case/provenance.json", "{}")).get("sha256", {}).items():
        assert hashlib.sha256(after[f"case/{path}"]).hexdigest() == digest
    assert after.get("list.txt") in (LIST.encode(), b"# still true\nb\n")
    assert len({content for name, content in after.items() if name.startswith(("node/", "ONNX"))}) <= 1


def assert_not_green(out):
    assert (results_in(out)["complete"], results_in(out)["passed"]) == (False, False)
    assert int(ET.parse(out / "junit.xml").getroot().get("failures")) > 0
    assert (out / "summary.md").read_text().startswith("# FAIL")
    assert "<h1>FAIL" in (out / "index.html").read_text()
    assert json.loads((out / "report.json").read_text())["failed"]


@pytest.mark.parametrize("command", COMMANDS)
def test_a_signal_at_any_moment_leaves_whole_files_and_no_process(home, tmp_path, command):
    out, scratch = tmp_path / "résultats 1", tmp_path / "brouillon é"
    out.mkdir()
    scratch.mkdir()
    (out / "list.txt").write_text(LIST)
    started = time.monotonic()
    status, printed = finish(start(home, command, out, scratch))
    assert status in (0, 1), printed
    duration, moments = time.monotonic() - started, random.Random(command)
    for i in range(int(os.environ.get("ASSAY_KILLS", 3))):
        (out / "list.txt").write_text(LIST)
        before = contents(out)
        process = start(home, command, out, scratch)
        time.sleep(moments.uniform(0, duration))
        process.send_signal([signal.SIGKILL, signal.SIGTERM, signal.SIGINT][i % 3])
        finish(process)
        wait_until(lambda: not survivors(scratch))
        assert_whole(
            out,
            {name: content for name, content in before.items() if ".assay" not in name},
            WITHDRAWN.get(command, set()),
        )
        if command == "test" and not results_in(out)["complete"]:
            assert_not_green(out)
            assert json.loads((out / "last_complete.json").read_text())["complete"]
    for path in litter(out, scratch):
        os.utime(path, (0, 0))  # an empty one is spared for a minute
    assert finish(start(home, command, out, scratch))[0] in (0, 1)
    assert litter(out, scratch) == []


class SmallDisk:
    """A tmpfs in a namespace of its own, which takes no privilege."""

    def __init__(self, path, holder):
        self.path = path
        self.seen = Path(f"/proc/{holder.pid}/root{path}")
        self.prefix = ["nsenter", f"--target={holder.pid}", "--user", "--mount", "--preserve-credentials", "--wd=."]

    def leave_free(self, pages):
        (self.seen / "filler").unlink(missing_ok=True)
        room = os.statvfs(self.seen)
        (self.seen / "filler").write_bytes(bytes((room.f_bavail - pages) * room.f_bsize))


@pytest.fixture
def disk(tmp_path):
    path = tmp_path / "disk"
    path.mkdir()
    script = """exec unshare -Urm sh -c 'mount -t tmpfs -o size=4m tmpfs "$0" && echo mounted && read end' "$0\""""
    with subprocess.Popen(["sh", "-c", script, path], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        if not holder.stdout.readline():
            pytest.skip("a tmpfs cannot be mounted here")
        yield SmallDisk(path, holder)


def without_journal(files):
    return {name: content for name, content in files.items() if name != "journal.jsonl"}


def assert_nothing_green(out):
    """A report may be missing, but none says that the run has passed."""
    for name, green in {"results.json": '"passed": true', "junit.xml": 'failures="0"'}.items():
        assert not (out / name).exists() or green not in (out / name).read_text()
    for path in [*out.rglob("summary.md"), *out.rglob("index.html")]:
        assert "FAIL" in path.read_text()


@pytest.mark.parametrize("command", ["test", "classify", "report"])
def test_a_full_disk_leaves_no_green_report_and_keeps_the_baseline(home, tmp_path, disk, command):
    assay("test", home / "suite/a", "--out", tmp_path / "green")
    source = home / "suite/a" if command == "test" else tmp_path / "green"
    run = [*disk.prefix, ASSAY, command, source, "--out", disk.path / "out"]
    subprocess.run(run, check=True)
    earlier = (disk.seen / "out/results.json").read_bytes()
    disk.leave_free(0)
    assert subprocess.run(run).returncode == 2
    assert_nothing_green(disk.seen / "out")
    assert (disk.seen / "out/last_complete.json").read_bytes() == earlier


@pytest.mark.parametrize("command", [name for name in COMMANDS if name not in ("test", "classify", "report")])
def test_a_full_disk_leaves_all_the_old_files(home, tmp_path, disk, command):
    out = disk.seen / "out"
    out.mkdir()
    (out / "list.txt").write_text(LIST)
    assert finish(start(home, command, disk.path / "out", tmp_path, disk.prefix))[0] in (0, 1)
    (out / "list.txt").write_text(LIST)
    for name in WITHDRAWN.get(command, []):
        (out / name).unlink()
    for pages in (0, 1, 3, 6, 24):
        before = without_journal(contents(out))
        disk.leave_free(pages)
        status, printed = finish(start(home, command, disk.path / "out", tmp_path, disk.prefix))
        if status != 2 and pages > 0:
            break
        assert (status, "No space left on device" in printed) == (2, True), printed
        rewritten = {"list.txt": (out / "list.txt").read_bytes()} if "has been rewritten" in printed else {}
        assert without_journal(contents(out)) == before | rewritten
        assert litter(out) == []


def test_a_full_tmpdir_is_no_outcome_of_a_case(home, tmp_path, disk):
    for pages in (0, 1):  # no room for the inputs; none for the outputs
        disk.leave_free(pages)
        status, printed = finish(start(home, "test", tmp_path / "out", disk.path, disk.prefix))
        assert (status, "No space left on device; set TMPDIR" in printed) == (2, True), printed
        assert_not_green(tmp_path / "out")
        assert (results_in(tmp_path / "out")["cases"], litter(disk.seen)) == ([], [])


def test_only_a_command_needs_tmpdir(home, tmp_path):
    assay("test", home / "suite/a", "--out", tmp_path, env={"TMPDIR": str(tmp_path / "absent")})


def test_a_limit_on_file_size_is_an_error_and_the_run_resumes(home, tmp_path):
    run = ["test", home / "suite", "--out", tmp_path]
    assay(*run, "--filter", "a")
    earlier = (tmp_path / "results.json").read_bytes()
    for size in (0, 1500, 8000):
        done = subprocess.run(
            [ASSAY, *run],
            capture_output=True,
            preexec_fn=lambda size=size: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size)),
        )
        assert (done.returncode, b"File too large" in done.stderr) == (2, True)
        assert_nothing_green(tmp_path)
        assert (tmp_path / "last_complete.json").read_bytes() == earlier
    assay(*run, "--resume", status=1)
    assert field_of(tmp_path, "outcome") == {"a": "pass", "b": "mismatch", "c": "pass"}


def test_output_that_is_lost_is_an_error(home, tmp_path):
    for words in (["--help"], ["manifest", "convert", "list.txt"], ["test", "suite/a", "--out", tmp_path]):
        with open("/dev/full", "w") as full:
            done = subprocess.run([ASSAY, *words], cwd=home, stdout=full, stderr=subprocess.PIPE)
        assert (done.returncode, done.stderr) == (2, b"assay: cannot write to standard output\n")
    process = start(home, "test", tmp_path / "piped", tmp_path)
    process.stdout.close()
    assert (process.wait(), results_in(tmp_path / "piped")["complete"]) == (2, True)


def test_a_pipe_is_written_to_and_not_replaced(home, tmp_path):
    os.mkfifo(tmp_path / "list.yaml")
    reader = os.open(tmp_path / "list.yaml", os.O_RDONLY | os.O_NONBLOCK)
    assert finish(start(home, "manifest convert", tmp_path, tmp_path))[0] == 0
    assert b"still true" in os.read(reader, 4096) and (tmp_path / "list.yaml").is_fifo()


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, None])
def test_a_backend_that_never_starts_leaves_no_green_report(home, tmp_path, how):
    out, mark = tmp_path / "out", tmp_path / "mark"
    assay("test", home / "suite/a", "--out", out)
    earlier = (out / "results.json").read_bytes()
    backend = f"worker:sh -c 'touch {mark}; sleep {600 if how else 0}'"
    process = subprocess.Popen(
        [ASSAY, "test", home / "suite/a", "--backend", backend, "--out", out],
        preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL),
    )
    wait_until(mark.exists)
    for _ in range(2 if how else 0):  # as `timeout` sends it
        process.send_signal(how)
        time.sleep(0.005)
    assert process.wait() == 2
    assert_not_green(out)
    assert (out / "last_complete.json").read_bytes() == earlier
    assay("test", home / "suite/a", "--out", out)
    assert not (out / "last_complete.json").exists()


def test_a_kill_while_the_backend_starts_is_known_and_resumes(home, tmp_path):
    run, mark = ["test", home / "suite/a", "--out", tmp_path / "out"], tmp_path / "mark"
    assay(*run)
    process = subprocess.Popen([ASSAY, *run, "--backend", f"worker:sh -c 'touch {mark}; sleep 600'"])
    wait_until(mark.exists)
    process.kill()
    process.wait()
    assert_not_green(tmp_path / "out")
    assert "was killed" in refusal("report", tmp_path / "out", "--out", tmp_path / "site")
    assert_not_green(tmp_path / "site")
    assay(*run, "--resume")


def test_a_mistake_in_the_arguments_leaves_no_green_report_and_keeps_the_baseline(home, tmp_path):
    out, good = tmp_path / "out", tmp_path / "good"
    assay("test", home / "suite/a", "--out", good)
    bad = write_manifest(tmp_path / "m.yaml", {"staus": "disabled"})
    test = ["test", home / "suite/a"]
    for words in (
        [*test, "--manifest", bad],
        [*test, "--baseline", tmp_path / "absent"],
        [*test, "--backend", "onxruntime"],
        [*test, "--manifets", bad],
        [*test, "--night", "last"],
        [*test, "--shard", "3/2"],
        ["test", home / "suit"],
        ["classify", good, "--manifest", bad],
        ["classify", tmp_path / "absent.xml"],
        ["report", tmp_path / "absent"],
    ):
        assay(*test, "--out", out)
        earlier = (out / "results.json").read_bytes()
        refusal(*words, "--out", out)
        assert_not_green(out)
        assert (out / "last_complete.json").read_bytes() == earlier
    assert "warning" not in assay(*test, "--baseline", out / "junit.xml", "--out", out)


def test_a_file_of_the_users_in_the_way_leaves_no_green_report(home, tmp_path):
    assay("test", home / "suite/a", "--out", tmp_path)
    (tmp_path / "summary.md").write_text("my notes")
    assert "summary.md" in refusal("test", home / "suite/a", "--out", tmp_path)
    assert (contents(tmp_path).keys(), (tmp_path / "summary.md").read_text()) == (
        {"summary.md", "last_complete.json"},
        "my notes",
    )


def test_a_site_that_cannot_be_made_leaves_no_green_one(home, tmp_path):
    history, site = tmp_path / "history", tmp_path / "site"
    for night in "12":
        assay("test", home / "suite/a", "--night", f"2027-01-0{night}", "--out", history / night)
    assay("report", history, "--out", site)
    refusal("report", history, tmp_path / "absent", "--out", site)
    assert_nothing_green(site)
    assert_not_green(site / "reference")
    assay("test", home / "suite/a", "--baseline", site / "reference", "--out", tmp_path / "out")
    assay("report", history, "--out", site)
    assert (site / "summary.md").read_text().startswith("# PASS")


@pytest.mark.parametrize("command", ["diff", "triage"])
def test_a_diagnosis_that_fails_leaves_no_earlier_verdict(home, tmp_path, command):
    words = {"diff": [home / "suite/a"], "triage": [home / "list.txt", "--suite", home / "suite"]}[command]
    assay(command, *words, "--backend", "reference", "--out", tmp_path, status=command == "triage")
    refusal(command, *words, "--backend", "onxruntime", "--out", tmp_path)
    assert contents(tmp_path) == {}


def test_scratch_goes_with_a_killed_run_or_else_with_the_next(home, tmp_path):
    scratch, mark = tmp_path / "scratch", tmp_path / "mark"
    scratch.mkdir()
    backend = f"exec:sh -c 'touch {mark}; sleep 600' {{model}}"
    words = [ASSAY, "test", home / "suite/a", "--backend", backend, "--out", tmp_path / "hung"]
    process = subprocess.Popen(words, env={**os.environ, "TMPDIR": str(scratch)})
    wait_until(mark.exists)
    [live] = scratch.iterdir()
    (live.with_name(live.name + "abandoned") / "case").mkdir(parents=True)
    assert finish(start(home, "test", tmp_path / "out", scratch))[0] == 1
    assert list(scratch.iterdir()) == [live]
    for command in ("test", "classify", "report", "diff", "triage", "suite export"):
        status, printed = finish(start(home, command, tmp_path / "hung", scratch))
        assert (status, "another run is writing" in printed) == (2, True), printed
    process.kill()
    process.wait()
    wait_until(lambda: not survivors(scratch) and not live.exists())


def test_any_name_of_a_folder_works_and_none_writes_outside(tmp_path):
    names = ["é à", os.fsdecode(b"latin\xe9"), "a\nb", "-x", "a..\\.."]
    for name in names:
        write_neg_case(tmp_path / "my suite" / name)
    before = contents(tmp_path)
    for backend in ("reference", UNRULY):
        assay("test", tmp_path / "my suite", "--backend", backend, "--jobs", 1, "--out", tmp_path / "deep/out")
        assert results_in(tmp_path / "deep/out")["counts"]["passing"] == len(names)
    assert {name for name in contents(tmp_path) if not name.startswith("deep/out/")} == before.keys()
