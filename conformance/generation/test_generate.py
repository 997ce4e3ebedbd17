import re
import shutil
import tempfile
from pathlib import Path

import numpy as np
import onnx
import pytest
from harness import assay, read_tensor, refusal

import onnx_assay


@pytest.fixture(scope="module")
def scratch():
    # In memory where there is room: the suite is over a hundred thousand small files.
    roomy = Path("/dev/shm").is_dir() and shutil.disk_usage("/dev/shm").free > 2 << 30
    with tempfile.TemporaryDirectory(dir="/dev/shm" if roomy else None) as folder:
        yield Path(folder)


@pytest.fixture(scope="module")
def suite(scratch):
    assert "left out" not in assay("generate", "--out", scratch / "suite")
    return scratch / "suite"


def test_it_covers_nearly_every_version_and_type(suite):
    covered, total = re.search(r"(\d+) of (\d+) pairs", assay("ops", "--coverage", suite)).groups()
    assert int(total) == 5772 and int(covered) >= 5760


def test_its_models_pass_the_full_checker(suite):
    rejected = set()
    for model in suite.glob("*/*/model.onnx"):
        try:
            onnx.checker.check_model(model, full_check=True)
        except onnx.shape_inference.InferenceError:
            rejected.add(model.parent.parent.name)
    # The checker expands this operator's function body, which holds float32 constants whatever the input's type.
    assert rejected == {"MeanVarianceNormalization"}


def test_one_thread_on_the_portable_instruction_set_gives_the_same_bytes(suite, scratch):
    # Each provenance.json holds the hash of every other file of its case.
    def hashes(folder):
        return {path.parent.name: path.read_bytes() for path in folder.glob("*/*/provenance.json")}

    first = hashes(suite)
    assert len(first) > 16000
    assay("generate", "--threads", 1, "--out", scratch / "again", env={"ASSAY_ISA": onnx_assay.instruction_sets()[0]})
    assert hashes(scratch / "again") == first


def test_it_passes_under_double_precision(suite, tmp_path):
    assay("test", suite, "--precision", "double", "--out", tmp_path)


def test_wrong_zeros_fail(suite):
    def tensors(case, kind):
        paths = sorted(case.glob(f"test_data_set_0/{kind}_*"), key=lambda path: int(path.stem.rpartition("_")[2]))
        return [read_tensor(path) for path in paths]

    ops = ("Bernoulli", "Dropout", "Gemm", "LSTM", "Multinomial", "RandomNormalLike", "ReduceProd", "TopK", "Upsample")
    for case in [case for op in ops for case in (suite / op).glob("*_float*")]:
        model, outputs = onnx.load(case / "model.onnx"), tensors(case, "output")
        feeds = dict(zip([value.name for value in model.graph.input], tensors(case, "input"), strict=True))
        if any((output != 0).any() for output in outputs):
            zeros = [np.zeros_like(output) for output in outputs]
            assert onnx_assay.check_against_bounds(model.SerializeToString(), feeds, zeros), case.name


def test_nothing_is_replaced_without_force(suite):
    assert "--force" in refusal("generate", "--op", "Abs", "--out", suite)
    assert "no operator 'Nope'" in refusal("generate", "--op", "Nope", "--out", suite)


def test_what_cannot_be_generated_is_refused(tmp_path):
    assert "add --newer" in refusal("generate", "--op", "SwiGLU", "--out", tmp_path)
    assert "--rounds" in refusal("generate", "--rounds", 2**31 - 1, "--out", tmp_path)


def test_a_vendors_operators_come_only_when_asked_for(suite, scratch):
    assert not list(suite.glob("com.*")) and not list(suite.glob("Simplified*"))
    assert "left out" not in assay("generate", "--op", "com.microsoft", "--out", scratch / "vendor")
    listed = set(re.findall(r"com\.microsoft\.\w+", assay("ops")))
    assert listed and {path.name for path in (scratch / "vendor").glob("com.*")} == listed
    assert list(scratch.glob("vendor/com.microsoft.QLinearSigmoid/test_com_microsoft_qlinearsigmoid_v1_uint8_*"))
    assay("test", scratch / "vendor", "--precision", "double", "--out", scratch / "results")


@pytest.mark.parametrize("name", ["QLinearSigmoid", "com.microsoft.QLinearSigmoid"])
def test_a_vendors_operator_may_be_named(tmp_path, name):
    assay("generate", "--op", name, "--out", tmp_path)
    assert [path.name for path in tmp_path.iterdir() if path.is_dir()] == ["com.microsoft.QLinearSigmoid"]


def test_weights_are_constants_in_a_case_of_each_operator_that_has_them(suite):
    for op, weights in [("Conv", "W"), ("MatMul", "B"), ("LSTM", "R"), ("BatchNormalization", "scale")]:
        cases = list((suite / op).glob("*_weights"))
        assert len(cases) == len(list((suite / op).glob("*_plain")))
        for case in cases:
            graph = onnx.load(case / "model.onnx").graph
            assert weights in [tensor.name for tensor in graph.initializer], case.name
            assert [value.name for value in graph.input][:1] == graph.node[0].input[:1]
    assert not list((suite / "Relu").glob("*_weights"))


def test_symbolic_cases_run_one_model_on_three_sets_of_sizes(suite):
    def first_inputs(case):
        return [read_tensor(case / f"test_data_set_{k}/input_0.pb") for k in range(3)]

    assert len({case.parent.name for case in suite.glob("*/*_symbolic")}) > 200
    for case in [case for op in ("Add", "Conv", "MatMul", "Softmax") for case in (suite / op).glob("*_symbolic")]:
        first, second, third = (x.shape for x in first_inputs(case))
        assert 1 in first + second and 0 in third and first != second, case.name
        dims = onnx.load(case / "model.onnx").graph.input[0].type.tensor_type.shape.dim
        for dim, sizes in zip(dims, zip(first, second, third, strict=True), strict=True):
            assert bool(dim.dim_param) == (len(set(sizes)) > 1), case.name
    (case,) = (suite / "ConstantOfShape").glob("*_v21_*_symbolic")
    assert len({tuple(shape) for shape in first_inputs(case)}) > 1
