"""Whatever stops `golden` or `generate`, each case is the old one or the new one, whole."""

import fcntl
import os
import random
import resource
import shutil
import signal
import subprocess
import time

import pytest
from golden_command import contents, save_cases, save_model, tensor
from harness import ASSAY, assay, refusal

# A network file system, which cannot exchange two folders. With FAULT, the new case never takes its place.
PLAIN_RENAME = """
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
int renameat(int, const char*, int, const char*);
int renameat2(int a, const char* from, int b, const char* to, unsigned how) { errno = EINVAL; return -1; }
int rename(const char* from, const char* to) {
  if (!getenv("FAULT") || strcmp(strrchr(from, '/'), "/case")) return renameat(AT_FDCWD, from, AT_FDCWD, to);
  if (!strcmp(getenv("FAULT"), "kill")) raise(SIGKILL);
  errno = EIO;
  return -1;
}
"""


def cases_in(out):
    found = {file.parent.relative_to(out) for file in out.rglob("*.json")}
    return {case: contents(out / case) for case in found if ".assay" not in str(case)}


def hidden_in(out):
    return list(out.rglob(".*"))


class Rewrite:
    """A command that replaces the `old` cases in `out` with the `new`."""

    def __init__(self, folder, form):
        self.out = folder / "déjà vu"
        commands = []
        for version in (0, 1):
            source = folder / f"kernels {version}"
            for op in ("Abs", "Neg", "Exp", "Relu", "Tanh", "Floor"):
                save_cases(source, op, {"inputs": {"x": tensor([version + 0.5] * 300)}, "outputs": {"y": {}}})
            generate = ["generate", "--op", "Sqrt", "--seed", str(version)]
            commands.append(generate if form == "generate" else ["golden", source, "--format", form])
            assay(*commands[-1], "--out", folder / str(version))
        self.original, self.old, self.new = folder / "0", cases_in(folder / "0"), cases_in(folder / "1")
        self.arguments = [*commands[1], "--force", "--out", self.out]
        self.reset()

    def reset(self):
        shutil.rmtree(self.out, ignore_errors=True)
        shutil.copytree(self.original, self.out)

    def start(self, **options):
        return subprocess.Popen(
            [ASSAY, *self.arguments], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, **options
        )

    def assert_whole(self):
        now = cases_in(self.out)
        assert now.keys() == self.old.keys()
        assert all(files in (self.old[case], self.new[case]) for case, files in now.items())


@pytest.fixture(params=["onnx", "npz", "json", "c", "generate"])
def rewrite(request, tmp_path):
    return Rewrite(tmp_path, request.param)


def test_a_signal_leaves_whole_cases(rewrite):
    chance = random.Random(0)
    for how in (signal.SIGKILL, signal.SIGINT) * 2:
        rewrite.reset()
        with rewrite.start() as process:
            while process.poll() is None and not list(rewrite.out.glob("Sqrt/.*")) + list(rewrite.out.glob(".*")):
                pass
            time.sleep(chance.uniform(0, 0.003))
            process.send_signal(how)
        rewrite.assert_whole()
        assert process.returncode != 0 or cases_in(rewrite.out) == rewrite.new
        if how == signal.SIGKILL:
            for path in hidden_in(rewrite.out):
                os.utime(path, (0, 0))  # an empty one is spared for a minute
            assay(*rewrite.arguments)
        assert hidden_in(rewrite.out) == []


def test_a_failed_write_leaves_the_old_cases(rewrite):
    def limit_file_size():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (400, 400))

    process = rewrite.start(preexec_fn=limit_file_size)
    errors = process.communicate()[1]
    assert (process.returncode, "cannot write" in errors, ".assay" in errors) == (2, True, False)
    assert (cases_in(rewrite.out), hidden_in(rewrite.out)) == (rewrite.old, [])


def test_a_second_run_into_the_folder_is_refused(rewrite):
    folder = os.open(rewrite.out, os.O_RDONLY)
    fcntl.flock(folder, fcntl.LOCK_EX)
    assert "another run" in refusal(*rewrite.arguments)
    os.close(folder)
    assert cases_in(rewrite.out) == rewrite.old


@pytest.mark.parametrize("form", ["onnx", "generate"])
def test_without_an_exchange_the_old_case_is_put_back(tmp_path, form):
    rewrite = Rewrite(tmp_path, form)
    shim = tmp_path / "plain_rename.so"
    subprocess.run(["gcc", "-shared", "-fPIC", "-xc", "-", "-o", shim], input=PLAIN_RENAME, text=True, check=True)
    env = {"LD_PRELOAD": str(shim), "ASAN_OPTIONS": "verify_asan_link_order=0"}
    assert "cannot write" in assay(*rewrite.arguments, env=env | {"FAULT": "error"}, status=2)
    assert cases_in(rewrite.out) == rewrite.old
    assay(*rewrite.arguments, env=env | {"FAULT": "kill"}, status=-signal.SIGKILL)
    assert cases_in(rewrite.out) != rewrite.old
    assert "add --force" in refusal(*(word for word in rewrite.arguments if word != "--force"))
    assert cases_in(rewrite.out) == rewrite.old
    assay(*rewrite.arguments, env=env)
    assert (cases_in(rewrite.out), list(rewrite.out.rglob("*displaced*"))) == (rewrite.new, [])


def test_ctrl_c_stops_an_endless_model(tmp_path):
    graph = """g (float x) => (float y) <bool go = {1}> {
      y = Loop(, go, x) <body = b (int64 i, bool on, float v) => (bool again, float w) {
        again = Identity(on) w = Neg(v)
      }>
    }"""
    command = [ASSAY, "golden", save_model(tmp_path / "m.onnx", graph), "--timeout", "20", "--out", tmp_path / "out"]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    while process.poll() is None and not (tmp_path / "out").exists():
        time.sleep(0.005)
    process.send_signal(signal.SIGINT)
    assert "interrupted" in process.communicate(timeout=10)[1]
    assert (process.returncode, list((tmp_path / "out").iterdir())) == (2, [])
