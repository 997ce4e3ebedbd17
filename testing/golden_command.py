"""Runs `assay golden` for its tests, and writes and reads its files."""

import json

import onnx
from harness import ROOT, assay, parse, read_tensor, write_tensor

FIXTURES = ROOT / "test_data/goldens"


def golden(*arguments, status=0):
    return assay("golden", *arguments, status=status)


def save_model(path, graph):
    onnx.save(parse(graph), path)
    return path


def stored(case, stem, data_set=0):
    return read_tensor(case / f"test_data_set_{data_set}/{stem}.pb")


def store(case, stem, array, data_set=0):
    write_tensor(case / f"test_data_set_{data_set}/{stem}.pb", array)


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def load(path):
    return json.loads(path.read_text())


def tensor(values, dtype="float32", shape=None, **rest):
    shape = [len(values)] if shape is None else shape
    return {"dtype": dtype, "shape": shape, "data": {"kind": "values", "values": values}, **rest}


def save_cases(parent, op, *cases, manifest=None):
    folder = parent / f"ai.onnx.{op}"
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "test.json").write_text(json.dumps({"cases": [{"name": "one", **case} for case in cases]}))
    if manifest:
        (folder / "manifest.json").write_text(json.dumps(manifest))
    return folder / "test.json"
