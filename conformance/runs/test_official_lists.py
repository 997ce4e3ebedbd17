"""The lists that ship for the official suite."""

import numpy as np
import pytest
from harness import assay, field_of, parse, results_in, write_case, write_manifest, write_neg_case

SUPERSEDED = "test_resize_downsample_scales_linear_align_corners"


def official(folder, release):
    """A suite with a case that passes, and one whose data ONNX 1.24 corrected."""
    write_neg_case(folder / "node/test_neg")
    write_neg_case(folder / "node" / SUPERSEDED, error=1)
    (folder / "ONNX_VERSION").write_text(release)
    return {"ASSAY_SUITE": str(folder)}


@pytest.mark.parametrize(
    ("release", "file", "status"),
    [
        ("1.9.0", "reference-1.21.yaml", 0),
        ("1.22.0", "reference.yaml", 0),
        ("1.23.2", "reference-1.23.yaml", 0),
        ("1.24.1rc1", "reference-1.24.yaml", 1),
    ],
)
def test_each_release_has_its_list(tmp_path, release, file, status):
    printed = assay("test", "--out", tmp_path / "out", env=official(tmp_path / "suite", release), status=status)
    assert results_in(tmp_path / "out")["manifests"] == [f"built-in {file}"]
    assert "newer" not in printed


def test_it_excuses_only_our_own_backend_on_the_official_suite_with_no_manifest(tmp_path):
    env = official(tmp_path / "suite", "1.22.0")
    other = write_manifest(tmp_path / "other.json", {"tests": ["test_other"], "status": "disabled", "reason": "any"})
    for i, flags in enumerate([["--backend", "onnx.reference"], [tmp_path / "suite"], ["--manifest", other]]):
        assay("test", *flags, "--out", tmp_path / str(i), env=env, status=1)
        assert field_of(tmp_path / str(i), "class")[SUPERSEDED] == "regression"


def test_a_newer_release_is_named_in_one_line_and_its_opset_is_unsupported(tmp_path):
    env = official(tmp_path / "suite", "1.100.0")
    future = parse("g (float x) => (float y) { y = Neg(x) }", opset=1000)
    write_case(tmp_path / "suite/node/test_future", future, [np.float32(1)], [np.float32(-1)])
    printed = assay("test", "--out", tmp_path / "out", env=env, status=1)
    assert printed.count("onnx 1.100.0 is newer than this onnx-assay") == 1
    classes = {"test_future": "unsupported", "test_neg": "passing", SUPERSEDED: "regression"}
    assert field_of(tmp_path / "out", "class") == classes
