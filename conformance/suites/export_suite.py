"""Writes the test suite of the onnx package that this interpreter has. It needs only onnx and numpy.

It is started as `python -c SOURCE MODE PATH`. Mode `locate` writes the package's version and the folder of its test
data to the file PATH, a line each. Mode `export` writes the suite into the new folder PATH.
"""

# ruff: noqa: E402
from __future__ import annotations

import sys

# A checkout of ONNX in the working folder must not stand in for the installed package.
sys.path = [folder for folder in sys.path if folder]

import importlib
import json
import random
import shutil
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import numpy_helper

SHIPPED = Path(onnx.__file__).resolve().parent / "backend/test/data"
DEFAULT_TOLERANCE = {"rtol": 1e-3, "atol": 1e-7}
BFLOAT16_RTOL = 2**-6
CONTAINERS = {"sequence_type": "from_list", "optional_type": "from_optional", "map_type": "from_dict"}
# The module that builds each kind's cases in memory.
BUILDERS = {"node": "node", "simple": "model", "real": "model"}


def serialized(value: Any, declared: onnx.ValueInfoProto) -> bytes:
    if not hasattr(value, "SerializeToString"):
        container = CONTAINERS.get(declared.type.WhichOneof("value"))
        if container:
            value = getattr(numpy_helper, container)(value, declared.name)
        else:
            value = numpy_helper.from_array(np.asarray(value), declared.name)
    return bytes(value.SerializeToString())


def runner_rtol(case: Any) -> float:
    """The runner of the releases that build their cases in memory is more lenient with bfloat16 than a case says."""
    outputs = case.model.graph.output if case.model else []
    is_bfloat16 = {output.type.tensor_type.elem_type for output in outputs} == {onnx.TensorProto.BFLOAT16}
    return float(max(case.rtol, BFLOAT16_RTOL) if is_bfloat16 else case.rtol)


def write_case(case: Any, folder: Path) -> None:
    folder.mkdir(parents=True)
    settings = {"rtol": runner_rtol(case), "atol": case.atol}
    if case.model is None:
        settings.update(url=case.url, model_name=case.model_name)
    else:
        (folder / "model.onnx").write_bytes(case.model.SerializeToString())
    if settings != DEFAULT_TOLERANCE:
        (folder / "data.json").write_text(json.dumps(settings, sort_keys=True))
    for number, (inputs, outputs) in enumerate(case.data_sets or []):
        data_set = folder / f"test_data_set_{number}"
        data_set.mkdir()
        graph = case.model.graph
        for prefix, values, declared in (("input", inputs, graph.input), ("output", outputs, graph.output)):
            for i, value in enumerate(values):
                (data_set / f"{prefix}_{i}.pb").write_bytes(serialized(value, declared[i]))


def built_cases(kind: str) -> list[Any]:
    random.seed(0)
    np.random.seed(0)
    builder = importlib.import_module(f"onnx.backend.test.case.{BUILDERS[kind]}")
    cases = builder.collect_testcases(None) if kind == "node" else builder.collect_testcases()
    return [case for case in cases if case.kind == kind]


def export(out: Path) -> None:
    warnings.simplefilter("ignore")  # the cases overflow and divide by zero on purpose
    out.mkdir()
    for shipped in SHIPPED.glob("*/"):
        # An upgrade can leave folders behind that hold no file.
        if any(any(shipped.glob(pattern)) for pattern in ("*.onnx", "*/model.onnx", "*/data.json")):
            for file in filter(Path.is_file, shipped.rglob("*")):
                copy = out / file.relative_to(SHIPPED)
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(file, copy)
    for kind in BUILDERS:
        if not (out / kind).exists():
            for case in built_cases(kind):
                write_case(case, out / kind / case.name)
    (out / "ONNX_VERSION").write_text(f"{onnx.__version__}\n")


def locate(report: Path) -> None:
    report.write_bytes(f"{onnx.__version__}\n".encode() + bytes(SHIPPED))


if __name__ == "__main__":
    {"export": export, "locate": locate}[sys.argv[1]](Path(sys.argv[2]))
