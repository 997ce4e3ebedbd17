"""The operator versions of the newest ONNX release, against that release's own package."""

import json
import subprocess

from harness import assay, field_of, newest_python

LIST_SCHEMAS = """
import json, onnx
schemas = onnx.defs.get_all_schemas_with_history()
print(json.dumps([(f"{s.domain}.{s.name}".lstrip("."), s.since_version) for s in schemas]))
"""
CHECK_MODELS = """
import sys, onnx
for model in sys.argv[1:]:
    onnx.checker.check_model(model, full_check=True)
"""


def schemas():
    return json.loads(subprocess.check_output([newest_python(), "-c", LIST_SCHEMAS]))


def test_every_version_of_every_operator_has_a_kernel():
    rows = [line.strip("| ").split(" | ") for line in assay("ops").splitlines()[2:]]
    kernels = {op: versions.split(";")[0].split(", ") for op, _, versions in rows}
    assert [(op, version) for op, version in schemas() if str(version) not in kernels.get(op, [])] == []


def test_generated_cases_are_valid_and_onnxs_reference_passes_them(tmp_path):
    versions = schemas()
    newest = max(version for _, version in versions)
    ops = [op for op, version in versions if version == newest]
    assay("generate", "--newer", "--out", tmp_path / "suite", *(f"--op={op}" for op in ops))
    models = list(tmp_path.glob(f"suite/*/*_v{newest}_*/model.onnx"))
    assert {model.parent.parent.name for model in models} == set(ops)
    subprocess.check_call([newest_python(), "-c", CHECK_MODELS, *models])

    # onnx.reference computes 16-bit convolutions step by step in 16 bits.
    backend = ["--backend", "onnx.reference", "--python", newest_python(), "--accumulator", "float16"]
    assay("test", tmp_path / "suite", "--filter", f"*_v{newest}_float16_*", *backend, "--out", tmp_path / "out")
    wide = [f"--filter=*_v{newest}_{name}_*" for name in ("float32", "float64", "*int*")]
    assay("test", tmp_path / "suite", *wide, *backend[:4], "--out", tmp_path / "wide")
    assert list(field_of(tmp_path / "wide", "outcome").values()).count("pass") > 200
