import re
import shutil
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import onnx
import pytest
from harness import assay, cases_in, read_tensor, refusal

import onnx_assay

COUNT = 3000


@pytest.fixture(scope="module")
def scratch():
    roomy = Path("/dev/shm").is_dir() and shutil.disk_usage("/dev/shm").free > 1 << 30
    with tempfile.TemporaryDirectory(dir="/dev/shm" if roomy else None) as folder:
        yield Path(folder)


@pytest.fixture(scope="module")
def suite(scratch):
    assert f"Wrote {COUNT} graphs" in assay("generate", "--graphs", COUNT, "--out", scratch / "suite")
    return scratch / "suite"


@pytest.fixture(scope="module")
def models(suite):
    return {case: onnx.load(case / "model.onnx") for case in sorted(suite.glob("graphs/test_graph_*"))}


def hashes(folder):
    # Each provenance.json holds the hash of every other file of its case.
    return [path.read_bytes() for path in sorted(folder.glob("*/*/provenance.json"))]


def test_they_are_valid_and_use_most_operators(models):
    for model in models.values():
        onnx.checker.check_model(model, full_check=True)
    sizes = [len(model.graph.node) for model in models.values()]
    assert (len(sizes), min(sizes), max(sizes)) == (COUNT, 2, 30)
    assert len({node.op_type for model in models.values() for node in model.graph.node}) >= 170


def test_every_idiom_and_many_function_bodies_are_used(models):
    idioms = set(re.findall(r"^(\w+) \(", Path(__file__).with_name("idioms.txt").read_text(), re.MULTILINE))
    used = {name for model in models.values() for name in model.doc_string.split()}
    assert len(idioms) > 100 and not idioms - used
    assert {"LayerNormalization", "Softmax"} <= used and len(used - idioms) >= 20


def features(case, model):
    graph = model.graph
    constants = [onnx.numpy_helper.to_array(tensor) for tensor in graph.initializer]
    reads = Counter(name for node in graph.node for name in set(node.input))
    makers = {name: node.op_type for node in graph.node for name in node.output if name}
    shapes = [value.type.tensor_type.shape for value in graph.input]
    return {
        "zero": any(c.dtype == np.float32 and c.size and not c.any() for c in constants),
        "one": any(c.dtype == np.float32 and c.size and (c == 1).all() for c in constants),
        "two readers": any(reads[name] > 1 for name in makers),
        "an output that is read": any(reads[value.name] for value in graph.output),
        "a computed shape": any(n.op_type == "Reshape" and makers.get(n.input[1]) == "Concat" for n in graph.node),
        "a pair": any(
            n.op_type == "DequantizeLinear" and makers.get(n.input[0]) == "QuantizeLinear" for n in graph.node
        ),
        "a subgraph": any(attribute.HasField("g") for node in graph.node for attribute in node.attribute),
        "float16": any(value.type.tensor_type.elem_type == onnx.TensorProto.FLOAT16 for value in graph.input),
        "symbolic": any(dim.dim_param for shape in shapes for dim in shape.dim) and (case / "test_data_set_1").is_dir(),
        "an old opset": model.opset_import[0].version < 13,
    }


def test_they_have_what_triggers_optimizers_bugs(models):
    found = [features(case, model) for case, model in models.items()]
    counts = {name: sum(one[name] for one in found) for name in found[0]}
    assert min(counts.values()) >= COUNT // 200, counts


def test_many_operators_take_sizes_that_come_from_a_shape(models):
    readers = set()
    for model in models.values():
        sizes = set()
        for node in model.graph.node:
            if node.op_type == "Shape" or (node.input and node.input[0] in sizes):
                sizes.update(node.output)
            elif sizes & set(node.input[1:]):
                readers.add(node.op_type)
    assert {"Expand", "Pad", "Reshape", "Slice", "Split", "Tile", "Trilu"} <= readers and len(readers) >= 20


def test_a_graph_depends_only_on_its_seed_and_number(suite, scratch):
    portable = {"ASSAY_ISA": onnx_assay.instruction_sets()[0]}
    assay("generate", "--graphs", 500, "--threads", 1, "--out", scratch / "again", env=portable)
    assert hashes(scratch / "again") == hashes(suite)[:500]
    assay("generate", "--graphs", 20, "--seed", 1, "--out", scratch / "other")
    for case in (scratch / "other/graphs").glob("test_*"):
        assert (case / "model.onnx").read_bytes() != (suite / "graphs" / case.name / "model.onnx").read_bytes()


def test_they_pass_under_double_precision(suite, tmp_path):
    assay("test", suite, "--filter", "test_graph_000*", "--precision", "double", "--strict", "--out", tmp_path)


def test_onnxruntime_passes_nearly_all_that_it_runs(suite, tmp_path):
    plain = ("--backend", "onnxruntime", "--backend-option", "optimization_level=disable")
    assay("test", suite, "--filter", "test_graph_000[0-4]*", *plain, "--out", tmp_path, status=1)
    outcomes = Counter(case["outcome"] for case in cases_in(tmp_path).values())
    # It has bugs of its own in single operators.
    assert outcomes["pass"] > 400 and outcomes["mismatch"] < 15, outcomes


def test_zeros_fail(models):
    tried = 0
    for case, model in list(models.items())[:300]:
        values = [*model.graph.input, *model.graph.output]
        if not all(value.type.HasField("tensor_type") for value in values):
            continue
        feeds = {v.name: read_tensor(case / f"test_data_set_0/input_{i}.pb") for i, v in enumerate(model.graph.input)}
        outputs = [read_tensor(case / f"test_data_set_0/output_{i}.pb") for i in range(len(model.graph.output))]
        if all(output.dtype != object for output in outputs):
            zeros = [np.zeros_like(output) for output in outputs]
            assert onnx_assay.check_against_bounds(model.SerializeToString(), feeds, zeros), case.name
            tried += 1
    assert tried > 250


def test_flags_for_one_node_cases_are_refused(suite, tmp_path):
    assert "cannot be combined" in refusal("generate", "--graphs", 5, "--op", "Conv", "--out", tmp_path)
    assert "--graphs" in refusal("generate", "--graphs", 2**31 - 1, "--out", tmp_path)
    assert "--force" in refusal("generate", "--graphs", 5, "--out", suite)
