import json
import signal
import subprocess

import pytest
from harness import ASSAY, assay, field_of, results_in, write_manifest

import onnx_assay

# A transform is judged by our own interpreter, so the planted bugs are all that these hunts can find.
TOOLS = """
import os, time

def ops(model):
    return [node.op_type for node in model.graph.node]

def fuse(model):
    made = {node.output[0]: node.op_type for node in model.graph.node}
    for node in model.graph.node:
        if node.op_type == "Add" and made.get(node.input[0]) == "Mul":
            node.op_type = "Sub"

def activate(model):
    made = {node.output[0]: node.op_type for node in model.graph.node}
    for node in model.graph.node:
        if node.op_type in ("Relu", "Sigmoid", "Tanh", "Sqrt", "Erf", "Exp") and made.get(node.input[0]) == "Add":
            node.op_type = "Sin"
    fuse(model)

def reduce(model):
    for op in ops(model):
        if op.startswith("Reduce") or op == "Transpose":
            sizes = [1] * (1 + len(model.SerializeToString()) % 5)
            raise RuntimeError(f"{op} has lost its axes in {sizes}, and" + " so on" * 100)

def pairs(model):
    if "Mul" in ops(model) and len(set(ops(model)) & {"Add", "Sub", "Div"}) > 0:
        raise RuntimeError("cannot fuse")
    reduce(model)

def lack(model):
    if "Mul" in ops(model):
        raise NotImplementedError("no rule")

def refuse(model):
    raise NotImplementedError("no rule")

def crash(model):
    if "Sqrt" in ops(model):
        os.abort()

def hang(model):
    if "Sqrt" in ops(model):
        time.sleep(3600)
"""

LAZY = """
import numpy as np, onnx, types

def prepare(model, device):
    declared = [output.type.tensor_type for output in model.graph.output]
    shapes = [[size.dim_value for size in tensor.shape.dim] for tensor in declared]
    dtypes = [onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type or 1) for tensor in declared]
    return types.SimpleNamespace(run=lambda inputs: list(map(np.zeros, shapes, dtypes)))
"""


@pytest.fixture
def tool(tmp_path):
    (tmp_path / "tools.py").write_text(TOOLS)
    return lambda name: ["--backend", f"transform:python:{tmp_path}/tools.py.{name}"]


def hunt(out, *flags, status):
    assay("hunt", *flags, "--jobs", 1, "--out", out, status=status)
    return json.loads((out / "hunt.json").read_text())


def test_a_fault_is_reported_once_under_a_name_that_a_manifest_can_list(tool, tmp_path):
    first = hunt(tmp_path / "out", *tool("fuse"), "--graphs", 150, status=1)
    finding = max(first["findings"], key=lambda finding: finding["hits"])
    assert (first["format"], first["graphs"], first["complete"]) == (1, 150, True)
    assert (finding["name"], finding["ops"], finding["nodes"]) == ("test_mismatch_add_mul", ["Add", "Mul"], 2)
    assert (finding["outcome"], finding["class"], finding["needs_optimizer"]) == ("mismatch", "regression", True)
    assert finding["hits"] > 1

    suite = tmp_path / "out/findings"
    assay("test", suite, "--out", tmp_path / "run")
    assay("test", suite, *tool("fuse"), "--out", tmp_path / "run", status=1)
    assert field_of(tmp_path / "run", "outcome") == {found["name"]: found["outcome"] for found in first["findings"]}

    known = write_manifest(tmp_path / "known.yaml", {"tests": ["test_mismatch_add_mul*"], "status": "disabled"})
    second = hunt(tmp_path / "out", *tool("fuse"), "--graphs", 100, "--seed", 1, "--manifest", known, status=0)
    assert (second["findings"][0]["name"], second["findings"][0]["class"]) == (finding["name"], "disabled")

    # A later hunt neither mixes them with its own findings nor loses them.
    assert hunt(tmp_path / "out", "--backend", "reference", "--graphs", 5, status=0)["findings"] == []
    assert not any(suite.iterdir()) and (tmp_path / "out/earlier_findings" / finding["name"] / "model.onnx").exists()


def test_a_first_list_names_each_finding_and_the_verdict_counts_graphs(tool, tmp_path):
    found = hunt(tmp_path / "out", *tool("pairs"), "--graphs", 100, status=1)
    assert f"({found['passed']} graphs passing)" in results_in(tmp_path / "out")["verdict"]
    names = sorted(finding["name"] for finding in found["findings"])
    assert len(names) >= 3
    assay("test", tmp_path / "out/findings", *tool("pairs"), "--out", tmp_path / "run", status=1)
    for results in ("out", "run"):
        listed = assay("manifest", "init", tmp_path / results)
        assert "ops:" not in listed and "*" not in listed and all(name in listed for name in names)


def test_a_rewrite_that_strikes_several_operators_is_one_finding(tool, tmp_path):
    findings = hunt(tmp_path / "out", *tool("activate"), "--graphs", 300, status=1)["findings"]
    others = {found["name"]: found["other_ops"] for found in findings if found["hits"] > 1}
    assert sorted(others) == ["test_mismatch_add_mul", "test_mismatch_add_relu"]
    assert "Sqrt" in others["test_mismatch_add_relu"] and not others["test_mismatch_add_mul"]


def test_one_message_joins_like_operators_and_no_others(tool, tmp_path):
    names = []
    for seed in (0, 1):
        findings = hunt(tmp_path / "out", *tool("reduce"), "--graphs", 100, "--seed", seed, status=1)["findings"]
        assert [found["ops"] for found in findings] == [["ReduceL1"], ["Transpose"]]
        assert "ReduceMean" in findings[0]["other_ops"]
        names.append([found["name"] for found in findings])
    assert names[0] == names[1]


def test_a_backend_that_computes_nothing_passes_no_graph(tmp_path):
    (tmp_path / "lazy.py").write_text(LAZY)
    report = hunt(tmp_path / "out", "--backend", f"python:{tmp_path}/lazy.py", "--graphs", 40, status=1)
    assert report["passed"] == 0 and max(report["findings"], key=lambda found: found["hits"])["ops"] == ["Identity"]


def test_it_steers_round_what_the_backend_lacks(tool, tmp_path):
    report = hunt(tmp_path / "out", *tool("lack"), "--graphs", 200, status=0)
    assert report["findings"] == [] and list(report["refused_operators"]) == ["Mul"] and report["refused"] < 25


def test_a_hunt_that_judged_no_graph_is_not_green(tool, tmp_path):
    for flags in ([*tool("refuse"), "--graphs", 5], ["--backend", "reference", "--budget", 0]):
        assert hunt(tmp_path / "out", *flags, status=1)["judged"] == 0
        assert (tmp_path / "out/summary.md").read_text().startswith("# FAIL: no graph was judged")


@pytest.mark.parametrize(("fault", "outcome"), [("crash", "crash"), ("hang", "timeout")])
def test_it_goes_on_after_a_crash_or_a_hang(tool, tmp_path, fault, outcome):
    report = hunt(tmp_path / "out", *tool(fault), "--graphs", 20, "--timeout", 2 if fault == "hang" else 60, status=1)
    assert [(found["name"], found["nodes"]) for found in report["findings"]] == [(f"test_{outcome}_sqrt", 1)]
    assert report["graphs"] == 20 and report["passed"] > 10


def test_shards_share_out_the_graphs(tmp_path):
    counts = [onnx_assay.hunt("reference", graphs=5, shard=f"{i}/2", out=tmp_path / f"h/{i}")["graphs"] for i in (1, 2)]
    assert counts == [3, 2]
    assay("report", tmp_path / "h", "--out", tmp_path / "site")


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_hunt_that_is_stopped_keeps_its_findings(tool, tmp_path, stop):
    out = tmp_path / "out"
    with subprocess.Popen([ASSAY, "hunt", *tool("fuse"), "--jobs", "1", "--out", out], stdout=subprocess.PIPE) as run:
        next(line for line in run.stdout if line.startswith(b"regression test_"))
        run.send_signal(stop)
        assert run.wait() == (2 if stop == signal.SIGINT else -stop)
    report = json.loads((out / "hunt.json").read_text())
    assert not report["complete"] and not results_in(out)["complete"]
    assert (out / "findings" / report["findings"][0]["name"] / "report.md").exists()
