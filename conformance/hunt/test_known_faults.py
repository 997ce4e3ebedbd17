"""The smallest cases of faults that hunts have found in other tools, in test_data/faults/BACKEND/."""

import os

import onnx
import onnxruntime
import pytest
from harness import ROOT, assay, field_of

FOLDERS = sorted((ROOT / "test_data/faults").iterdir())


def outcomes(folder, tmp_path, *flags, status):
    suite = tmp_path / "suite"
    if not suite.exists():
        for file in folder.iterdir():
            assay("golden", file, "--seed", 1, "--out", suite)
    assay("test", suite, *flags, "--jobs", 1, "--out", tmp_path / "out", status=status)
    return field_of(tmp_path / "out", "outcome")


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_each_is_a_valid_model_of_several_nodes_with_an_explanation(folder):
    for file in folder.iterdir():
        model = onnx.parser.parse_model(file.read_text())
        onnx.checker.check_model(model, full_check=True)
        assert file.read_text().startswith("# ") and len(model.graph.node) > 1, file


@pytest.mark.skipif(not onnxruntime.__version__.startswith("1.26."), reason="they are faults of onnxruntime 1.26")
def test_onnxruntime_agrees_with_us_once_its_optimizer_is_off(tmp_path):
    folder, backend = ROOT / "test_data/faults/onnxruntime-1.26", ["--backend", "onnxruntime"]
    optimized = outcomes(folder, tmp_path, *backend, status=1)
    assert [name for name, outcome in optimized.items() if outcome in ("pass", "unjudged")] == []
    plain = outcomes(folder, tmp_path, *backend, "--backend-option", "optimization_level=disable", status=1)
    # The casts around float16 nodes are added at every level.
    assert [name for name, outcome in plain.items() if outcome != "pass"] == ["half_castlike_between_nodes"]


@pytest.mark.skipif("ASSAY_PEERS_PYTHON" not in os.environ, reason="ASSAY_PEERS_PYTHON names no Python with the peers")
@pytest.mark.parametrize("folder", [f for f in FOLDERS if f.name != "onnxruntime-1.26"], ids=lambda folder: folder.name)
def test_a_peer_still_has_them(folder, tmp_path):
    name = folder.name.partition("-")[0]
    backend = name if name in ("onnxruntime", "opencv", "openvino", "tract") else f"transform:{name}"
    found = outcomes(folder, tmp_path, "--backend", backend, "--python", os.environ["ASSAY_PEERS_PYTHON"], status=1)
    assert [name for name, outcome in found.items() if outcome in ("pass", "unjudged")] == []
