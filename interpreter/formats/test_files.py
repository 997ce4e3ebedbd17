import numpy as np
import pytest
from harness import assay, parse, read_tensor, refusal
from one_node import assert_same
from onnx import TensorProto, helper, numpy_helper

X = np.float32([7, 8])


def feeding(folder, message, declared=None):
    """The arguments that run a model which hands its input back."""
    model = parse("g (x) => (x) {}")
    if declared is not None:
        model.graph.input[0].type.CopyFrom(declared)
    (folder / "m.onnx").write_bytes(model.SerializeToString())
    (folder / "x.pb").write_bytes(message.SerializeToString())
    return "run", folder / "m.onnx", "--input", f"x={folder}/x.pb", "--out", folder / "out"


def sparse(indices):
    return helper.make_sparse_tensor(numpy_helper.from_array(X, "x"), numpy_helper.from_array(indices), [2, 2])


@pytest.mark.parametrize("indices", [[1, 2], [[0, 1], [1, 0]]])
def test_a_sparse_input_is_made_dense(tmp_path, indices):
    assay(*feeding(tmp_path, sparse(np.int64(indices)), helper.make_sparse_tensor_type_proto(1, [2, 2])))
    assert_same(read_tensor(tmp_path / "out/output_0.pb"), np.float32([[0, 7], [8, 0]]))


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        (sparse(np.int64([3, 3])), "element 3 twice"),
        (sparse(np.float32([0.5, 1.5])), "not integers"),
        (numpy_helper.from_list([X, X]), "a sequence or an optional, not a tensor"),
        (TensorProto(data_type=TensorProto.UINT8, dims=[1], int32_data=[300]), "300, which does not fit uint8"),
        (TensorProto(data_type=TensorProto.INT16, dims=[1], int32_data=[-32769]), "does not fit int16"),
        (TensorProto(data_type=TensorProto.BOOL, dims=[1], int32_data=[256]), "does not fit bool"),
        (TensorProto(data_type=TensorProto.UINT32, dims=[1], uint64_data=[1 << 32]), "does not fit uint32"),
    ],
)
def test_a_tensor_file_whose_meaning_is_a_guess_is_refused(tmp_path, message, cause):
    assert cause in refusal(*feeding(tmp_path, message))


def test_a_binary_model_may_nest_as_deep_as_the_limit_says(tmp_path):
    def field(number, payload):
        """Python's protobuf would refuse to build a message this deep. The length is a varint of three bytes."""
        size = len(payload)
        return bytes([number << 3 | 2, size & 127 | 128, size >> 7 & 127 | 128, size >> 14]) + payload

    model = parse("g () => (y) <bool c = {1}, float x = {3}> {}")
    inner = parse("t () => (y) { y = Neg(x) }").graph.SerializeToString()
    choice = helper.make_node("If", ["c"], ["y"], else_branch=parse("e () => (x) {}").graph).SerializeToString()
    for _ in range(100):
        node = field(1, choice + field(5, field(1, b"then_branch") + field(6, inner)))
        inner = parse("t () => (y) {}").graph.SerializeToString() + node
    (tmp_path / "m.onnx").write_bytes(model.SerializeToString() + field(7, node))
    assay("run", tmp_path / "m.onnx", "--out", tmp_path / "out")
    assert_same(read_tensor(tmp_path / "out/output_0.pb"), np.float32(-3))
    assert "more than 99 deep" in refusal("run", tmp_path / "m.onnx", "--max-depth", 99, "--out", tmp_path / "out")


@pytest.mark.parametrize(
    ("start", "level"), [("g () => (y) {", "y = If(c) <then_branch = t () => (y) {"), ("g (", "seq(")]
)
def test_text_that_nests_without_end_is_refused(tmp_path, start, level):
    (tmp_path / "m.onnxtxt").write_text(start + level * 100_000)
    assert "nest more than 500 deep" in refusal("run", tmp_path / "m.onnxtxt", "--out", tmp_path / "out")
