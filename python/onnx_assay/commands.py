"""The `assay` command, as functions.

Keyword arguments are its flags: `out="dir"`, `strict=True`, `manifest=[a, b]`, `input={"x": "x.npy"}`, `dim={"N": 2}`,
`backend_option={"provider": "CUDA"}`.
A model may be a ModelProto and an input an array. Each gives the command's results as data. Where the command could not
do its job, it raises InvalidError, UnsupportedError or LimitError. Without `out`, nothing is kept.
"""

from __future__ import annotations

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from onnx_assay.errors import AssayError, InvalidError, LimitError, UnsupportedError

PROGRAM = Path(__file__).parent / "bin" / "assay"
_ERRORS = {"invalid": InvalidError, "unsupported": UnsupportedError, "limit": LimitError}


def _as_word(value: Any, scratch: Path, may_be_array: bool = False) -> str:
    if hasattr(value, "dtype") and may_be_array:
        import numpy
        from onnx import numpy_helper

        value = numpy_helper.from_array(numpy.asarray(value))
    if not hasattr(value, "SerializeToString"):
        return os.fspath(value) if isinstance(value, os.PathLike) else str(value)
    path = Path(tempfile.mkdtemp(dir=scratch), "model.onnx" if hasattr(value, "graph") else "value.pb")
    path.write_bytes(value.SerializeToString())
    return str(path)


def _flag_words(flags: dict[str, Any], scratch: Path) -> Iterator[str]:
    for key, value in flags.items():
        flag = "--backend-option" if key == "backend_options" else "--" + key.replace("_", "-")
        if isinstance(value, dict):
            for name, item in value.items():
                yield f"{flag}={name}={_as_word(item, scratch, key == 'input')}"
        elif isinstance(value, (list, tuple)):
            yield from (f"{flag}={_as_word(item, scratch)}" for item in value)
        elif value is True:
            yield flag
        elif value is not None and value is not False:
            yield f"{flag}={_as_word(value, scratch)}"


def _error_of(done: subprocess.CompletedProcess[str], command: str, replies: list[dict[str, Any]]) -> AssayError:
    if done.returncode != 2:
        return AssayError(f"assay {command} ended with status {done.returncode}. {done.stderr}".strip())
    # A usage error names no kind. Failures of several kinds, as in a suite, count as invalid input too.
    kinds = {reply["error"] for reply in replies if "error" in reply}
    error: type[AssayError] = _ERRORS[kinds.pop()] if len(kinds) == 1 else InvalidError
    return error(done.stderr.strip().removeprefix("assay: "))


def _call(command: str, sources: tuple[Any, ...], flags: dict[str, Any], report: str | None) -> Any:
    with tempfile.TemporaryDirectory() as scratch:
        if flags.get("out") is None:
            flags = flags | {"out": Path(scratch, "out")}
        reply_file = Path(scratch, "reply")
        words = [*_flag_words(flags, Path(scratch)), "--", *(_as_word(source, Path(scratch)) for source in sources)]
        done = subprocess.run(
            [PROGRAM, "--reply", reply_file, command, *words],
            capture_output=True,
            text=True,
            errors="replace",
            env=_environment(),
        )
        # Only whole lines: the command may have been killed while it wrote one.
        lines = reply_file.read_bytes().split(b"\n")[:-1] if reply_file.exists() else []
        replies = [json.loads(line) for line in lines]
        if done.returncode not in (0, 1):
            raise _error_of(done, command, replies)
        if report is None:
            return {"ok": done.returncode == 0} | replies[-1]
        return json.loads(Path(flags["out"], report).read_text())


def _environment() -> dict[str, str]:
    return {"ASSAY_PYTHON": sys.executable} | dict(os.environ)


def run_suite(*suites: Any, **flags: Any) -> Any:
    """`assay test`; gives results.json."""
    return _call("test", suites, flags, "results.json")


def classify(results: Any, **flags: Any) -> Any:
    """`assay classify`; gives results.json."""
    return _call("classify", (results,), flags, "results.json")


def triage(manifest: Any, **flags: Any) -> Any:
    """`assay triage`; gives triage.json."""
    return _call("triage", (manifest,), flags, "triage.json")


def diff(source: Any, **flags: Any) -> Any:
    """`assay diff`; gives diff.json."""
    return _call("diff", (source,), flags, "diff.json")


def hunt(backend: str, **flags: Any) -> Any:
    """`assay hunt`; gives hunt.json. Give `out` to keep the findings' cases."""
    return _call("hunt", (), flags | {"backend": backend}, "hunt.json")


def golden(source: Any, **flags: Any) -> Any:
    """`assay golden`. With `out`, gives `ok`, the number of `cases`, and `goldens`: each one's `name`, `folder`,
    `judged` and `notes`. With `check=True`, gives `ok`, the number `compared`, and the lists `wrong`, `stale`,
    `unjudged` and `failed`.
    """
    if flags.get("out") is None and not flags.get("check"):
        raise TypeError("golden() needs out= or check=True")
    return _call("golden", (source,), flags, None)


def reduce(source: Any, out: Any, **flags: Any) -> Any:
    """`assay reduce`; gives `ok`, the `folder` of the reduced case, the failure's `outcome` and `message`, the case's
    `ops`, its numbers of `nodes`, `input_elements` and `data_sets`, and the search's `trials` and `stopped`.
    """
    return {"folder": os.fspath(out)} | _call("reduce", (source,), flags | {"out": out}, None)


def main() -> None:
    os.execve(PROGRAM, ["assay", *sys.argv[1:]], _environment())
