import json
import os
import subprocess
import sys

import numpy as np
import pytest
from harness import assay, field_of, parse, refusal, results_in, write_case, write_manifest, write_neg_case

import onnx_assay

MODULE = """
import types
def supports_device(device): return device in ("CPU", "NPU:1")
def prepare(model, device="CPU", sign=1, fast=False):
    assert (device, fast) == ("NPU:1", True)
    return types.SimpleNamespace(run=lambda inputs: [sign * inputs[0]])
"""


def flags(**options):
    return [word for key, value in options.items() for word in ("--backend-option", f"{key}={value}")]


@pytest.fixture
def module(tmp_path):
    (tmp_path / "mine.py").write_text(MODULE)
    return f"python:{tmp_path}/mine.py"


def test_a_module_gets_its_device_and_keywords_in_every_command(tmp_path, module):
    case, options = write_neg_case(tmp_path / "a"), {"device": "NPU:1", "sign": -1, "fast": True}
    results = onnx_assay.run_suite(case, backend=module, backend_option=options)
    assert (results["passed"], results["backend_options"]) == (True, {key: str(v) for key, v in options.items()})
    assay("test", case, *results["repeat_flags"], "--out", tmp_path / "again")
    assay("diff", case, "--backend", module, *flags(**options), "--out", tmp_path / "diff")
    wrong = flags(**options | {"sign": 1})
    assay("reduce", case, "--backend", module, *wrong, "--out", tmp_path / "reduced")
    assert "sign=1" in (tmp_path / "reduced/report.md").read_text()
    assert "expect: [mismatch]" in assay("manifest", "init", "--suite", case, "--backend", module, *wrong)


def test_an_option_that_would_have_no_effect_is_refused(tmp_path, module):
    run = ["test", write_neg_case(tmp_path / "a"), "--out", tmp_path / "out"]
    for backend, options, cause in [
        (module, {"device": "TPU"}, "supports_device('TPU')"),
        (module, {"sing": 1}, "'sing'"),
        ("reference", {"provider": "CUDA"}, "is for onnxruntime and python:MODULE"),
        ("exec:true {model}", {"a": 1}, "as arguments"),
        ("onnx.reference", {"a": 1}, "no option 'a'"),
        ("onnxruntime", {"provider": "Abacus"}, "CPUExecutionProvider"),
        ("onnxruntime", {"optimization_level": "most"}, "extended"),
        ("onnxruntime", {"session.disable_prepackin": 1}, "no option 'session.disable_prepackin'"),
    ]:
        assert cause in refusal(*run, "--backend", backend, *flags(**options))
    (tmp_path / "lax.py").write_text(MODULE.replace("fast=False", "fast=False, **rest"))
    printed = assay(*run, "--backend", f"python:{tmp_path}/lax.py", *flags(sing=1), status=1)
    assert "cannot tell whether it knows 'sing'" in printed


def test_onnxruntimes_level_and_entries_take_effect(tmp_path):
    run = ["--backend", "onnxruntime", "--jobs", 1, "--out", tmp_path / "out"]
    model = parse("g (float[1] x) => (float[1] y) { y = Mul(x, x) }")
    tiny = write_case(tmp_path / "tiny", model, [np.float32([2**-70])], [np.float32([2**-140])], atol=0)
    assay("test", tiny, *run, *flags(provider="cpu"))
    assay("test", tiny, *run, *flags(**{"session.set_denormal_as_zero": 1}), status=1)
    # It has no kernel for Dropout-6, but needs none once its optimizer has removed the node.
    model = parse("g (float[1] x) => (float[1] y) { t = Dropout(x) y = Neg(t) }", opset=6)
    old = write_case(tmp_path / "old", model, [np.float32([1])], [np.float32([-1])])
    assay("test", old, *run, *flags(optimization_level="basic"))
    assay("test", old, *run, *flags(optimization_level="disable"), status=1)


def test_a_provider_that_does_not_load_stops_the_run(tmp_path):
    # As onnxruntime-gpu does on a machine without CUDA's libraries.
    claim = "import onnxruntime\nonnxruntime.get_available_providers = lambda: ['CUDAExecutionProvider']"
    (tmp_path / "sitecustomize.py").write_text(claim)
    run = ["test", write_neg_case(tmp_path / "a"), "--backend", "onnxruntime", "--out", tmp_path / "out"]
    printed = assay(*run, *flags(provider="CUDA"), env={"PYTHONPATH": str(tmp_path)}, status=2)
    assert "CUDAExecutionProvider did not load" in printed


def python_with_a_second_provider():
    """PyPI's onnxruntime has the Azure provider, which takes no standard node; conda-forge's has only the CPU."""
    probe = "import onnxruntime; assert 'AzureExecutionProvider' in onnxruntime.get_available_providers()"
    for python in filter(None, [sys.executable, os.environ.get("ASSAY_NEWEST_PYTHON")]):
        if subprocess.run([python, "-c", probe], capture_output=True).returncode == 0:
            return python
    pytest.skip("no onnxruntime here has a second provider")


def test_the_cpu_does_not_pass_for_another_provider(tmp_path):
    case, history = write_neg_case(tmp_path / "a"), tmp_path / "history"
    run = ["test", case, "--backend", "onnxruntime", "--python", python_with_a_second_provider()]
    entry = {"tests": ["a"], "status": "unsupported", "when": {"backend": "Azure"}}
    manifest = write_manifest(tmp_path / "m.yaml", entry)
    assay(*run, *flags(provider="Azure"), "--out", history / "azure", status=1)
    assert field_of(history / "azure", "outcome") == {"a": "refused"}
    assay(*run, *flags(provider="Azure"), "--manifest", manifest, "--out", tmp_path / "out")
    assay(*run, *flags(provider="Azure", **{"session.disable_cpu_ep_fallback": 0}), "--out", tmp_path / "out")
    assert results_in(tmp_path / "out")["counts"]["passing"] == 1

    assay(*run, "--out", history / "cpu")
    assay("report", history, "--out", tmp_path / "site", status=1)
    lines = json.loads((tmp_path / "site/site.json").read_text())["backends"]
    assert [line["name"] for line in lines] == ["onnxruntime", "onnxruntime (provider=Azure)"]
