"""For the tests of the command: runs it, and writes small cases."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest

ROOT = Path(__file__).resolve().parent.parent
ASSAY = os.environ.get("ASSAY_PROGRAM", str(ROOT / "build/bin/assay"))
SHARED = ROOT.parent / "shared"
OFFICIAL = Path(onnx.__file__).parent / "backend/test/data"
UNRULY = f"python:{ROOT}/testing/unruly_backend.py"
FAULTY = f"python:{ROOT}/testing/faulty_backend.py"


def assay(*arguments, status=0, env=None):
    """Checks the exit status, and gives all that was printed."""
    done = subprocess.run(
        [ASSAY, *map(str, arguments)], capture_output=True, text=True, env={**os.environ, **(env or {})}, timeout=300
    )
    assert done.returncode == status, done.stdout[-3000:] + done.stderr[-3000:]
    return done.stdout + done.stderr


def refusal(*arguments):
    """Gives the one line with which the command says that it cannot do its job."""
    lines = assay(*arguments, status=2).splitlines()
    assert len(lines) == 1, lines
    return lines[0]


def parse(source, opset=21, header=""):
    return onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": {opset}{header}]>\n{source}')


def write_tensor(path, array):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(onnx.numpy_helper.from_array(np.asarray(array)).SerializeToString())


def read_tensor(path):
    return onnx.numpy_helper.to_array(onnx.load_tensor(path))


def write_case(folder, model, inputs, outputs, data_set=0, **settings):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "model.onnx").write_bytes(model.SerializeToString())
    for prefix, arrays in (("input", inputs), ("output", outputs)):
        for i, array in enumerate(arrays):
            write_tensor(folder / f"test_data_set_{data_set}/{prefix}_{i}.pb", array)
    if settings:
        (folder / "data.json").write_text(json.dumps(settings))
    return folder


def write_neg_case(folder, error=0.0, graph="g", **settings):
    """A case of Neg on six values, whose last stored output is off by `error`."""
    x = np.arange(1, 7, dtype=np.float32).reshape(2, 3)
    y = -x
    y[1, 2] += error
    return write_case(folder, parse(f"{graph} (float[2,3] x) => (float[2,3] y) {{ y = Neg(x) }}"), [x], [y], **settings)


def write_manifest(path, *entries):
    path.write_text(json.dumps({"format": 1, "entries": list(entries)}, indent=1))
    return path


def results_in(folder):
    return json.loads((folder / "results.json").read_text())


def cases_in(folder):
    return {case["name"]: case for case in results_in(folder)["cases"]}


def field_of(folder, key):
    return {name: case.get(key) for name, case in cases_in(folder).items()}


def newest_python():
    """The interpreter with the packages of ci/newest-onnx.txt; without one the test is skipped."""
    return os.environ.get("ASSAY_NEWEST_PYTHON") or pytest.skip(
        "ASSAY_NEWEST_PYTHON names no Python with the newest onnx"
    )
