import ml_dtypes
import numpy as np
import pytest
from harness import parse
from one_node import assert_same
from onnx import TensorProto, helper, numpy_helper

import onnx_assay

X = np.float32([1, 2, 3])


def load(source, *, strict=False, **rest):
    model = parse(source, **rest) if isinstance(source, str) else source
    return onnx_assay.Model(model.SerializeToString(), strict=strict)


def identity_of(tensor):
    model = parse("g () => (y) { y = Identity(w) }", opset=25)
    tensor.name = "w"
    model.graph.initializer.append(tensor)
    return model


@pytest.mark.parametrize("number", range(1, 27))
@pytest.mark.parametrize("raw", [False, True])
def test_every_element_type_in_both_encodings(number, raw):
    dtype = helper.tensor_dtype_to_np_dtype(number)
    values = (
        np.array(list("abcde"), object) if number == TensorProto.STRING else np.array([1, 1, 2, 1, 4]).astype(dtype)
    )
    tensor = numpy_helper.from_array(values) if raw else helper.make_tensor("w", number, [5], values)
    assert_same(load(identity_of(tensor)).run({})[0], [numpy_helper.to_array(tensor)])


def test_a_sparse_initializer_is_made_dense():
    for indices in ([1, 5], [[0, 1], [1, 2]]):
        model = parse("g () => (y) { y = Identity(w) }")
        values = numpy_helper.from_array(np.float32([7, 8]), "w")
        model.graph.sparse_initializer.append(
            helper.make_sparse_tensor(values, numpy_helper.from_array(np.int64(indices)), [2, 3])
        )
        assert_same(load(model).run({})[0], [np.float32([[0, 7, 0], [0, 0, 8]])])


def test_a_feed_replaces_an_initializer_and_outputs_do_not_alias_it():
    model = load("g (float[3] w) => (y) <float[3] w = {4, 5, 6}> { y = Identity(w) }")
    model.run({})[0][0][:] = 0
    assert_same(model.run({})[0], [np.float32([4, 5, 6])])
    assert_same(model.run({"w": X})[0], [X])


def test_nested_subgraphs_read_outer_values_that_are_otherwise_dead():
    model = load("""g (float[3] x, bool c) => (y) <int64 n = {2}> {
      twice = Add(x, x)
      y = Loop(n, , x) <body = b (int64 i, bool go, v) => (bool go, w) {
        w = If(c) <then_branch = t () => (r) { r = Add(v, twice) }, else_branch = e () => (twice) {}>
      }>
    }""")
    assert_same(model.run({"x": X, "c": np.bool_(True)})[0], [5 * X])
    assert_same(model.run({"x": X, "c": np.bool_(False)})[0], [2 * X])


FUNCTIONS = """
<domain: "my", opset_import: ["": 21]>
Scale <by: float = 2.0> (x) => (y) { k = Constant<value_float: float = @by>()\n y = Mul(x, k) }
<domain: "my", opset_import: ["": 21, "my": 1]>
Twice <by> (x) => (y) { t = my.Scale<by: float = @by>(x)\n y = my.Scale<by: float = @by>(t) }
<domain: "my", opset_import: ["my": 1]>
Forever (x) => (y) { y = my.Forever(x) }
"""


def test_local_functions_bind_attributes_and_defaults():
    model = load(
        "g (float[3] x) => (a, b) { a = my.Twice<by = 3.0>(x)\n b = my.Twice(x) }" + FUNCTIONS, header=', "my": 1'
    )
    assert_same(model.run({"x": X})[0], [9 * X, 4 * X])
    with pytest.raises(onnx_assay.InvalidError, match="'Forever' calls itself"):
        load("g (float[3] x) => (a) { a = my.Forever(x) }" + FUNCTIONS, header=', "my": 1')


def test_double_precision_rounds_at_casts_and_joins_unlike_storage():
    model = load("""g (bfloat16[1] x, bfloat16[1] tiny) => (kept, lost) {
      sum = Add(x, tiny)
      both = Concat<axis = 0>(sum, x)
      kept = Sub(both, x)
      cast = CastLike(sum, sum)
      lost = Sub(cast, x)
    }""")
    one, tiny = np.array([1], ml_dtypes.bfloat16), np.array([2**-20], ml_dtypes.bfloat16)
    outputs = model.run({"x": one, "tiny": tiny}, precision="double")[0]
    assert_same(outputs, [np.array([2**-20, 0], ml_dtypes.bfloat16), np.array([0], ml_dtypes.bfloat16)])


def test_intermediates_are_freed_after_their_last_use():
    chain = "\n".join(f"v{i + 1} = Neg(v{i})" for i in range(100))
    model = load(f"g (float[N] v0) => (v100) {{ {chain} }}")
    onnx_assay.set_memory_limit(16 << 20)
    try:
        assert model.run({"v0": np.ones(1 << 18, np.float32)})[0][0][0] == 1
    finally:
        onnx_assay.set_memory_limit(1 << 34)


@pytest.mark.parametrize(
    ("body", "opset", "note"),
    [
        ("(float[3] y) { y = Neg(t)\n t = Neg(x) }", 21, "topological order"),
        ("(float[4] y) { y = Identity(x) }", 21, "declares float32[4]"),
        ("(y) { t = Gelu(x)\n y = Identity(x) }", 13, "introduced in opset 20"),
        ("(y) <int64 n = {1}> { y = Loop(n) <body = b (i, go) => (go, x) {}> }", 21, "'cond' is omitted"),
        ("(y) { y = Flatten<axis = [0]>(x) }", 21, "of type INTS"),
        ("(y) { t = Cast<to = 6>(x)\n u = Mean(t)\n y = Cast<to = 1>(u) }", 21, "does not allow int32"),
    ],
)
def test_a_model_that_bends_a_rule_runs_with_a_note_unless_strict(body, opset, note):
    outputs, notes = load(f"g (float[3] x) => {body}", opset=opset).run({"x": X})
    assert_same(outputs[0].ravel(), X)
    assert [note in message for kind, _, message in notes if kind == "deviation"] == [True]
    with pytest.raises(onnx_assay.InvalidError, match="strictly"):
        load(f"g (float[3] x) => {body}", opset=opset, strict=True).run({"x": X})


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("y = Add(x)", "has 1 inputs"),
        ("y = ReduceSum<axes = [0]>(x)", "attribute 'axes'"),
        ("y = Concat(x, x)", "'axis' is missing"),
        ("t = Cast<to = 11>(x)\n y = Add(x, t)", "must have the type of an earlier input"),
    ],
)
def test_a_model_whose_meaning_is_a_guess_is_refused(body, cause):
    with pytest.raises(onnx_assay.InvalidError, match=cause):
        load(f"g (float[3] x) => (y) {{ {body} }}").run({"x": X})


def test_a_newer_opset_is_unsupported():
    with pytest.raises(onnx_assay.UnsupportedError, match="the newest known is 29"):
        load("g (float[3] x) => (y) { y = Neg(x) }", opset=30)


def test_external_data_may_lie_at_any_offset_and_behind_a_link_within_the_folder(tmp_path):
    (tmp_path / "w.bin").write_bytes(b"?" + X.tobytes())
    (tmp_path / "link.bin").symlink_to("w.bin")
    tensor = TensorProto(data_type=1, dims=[3], data_location=TensorProto.EXTERNAL)
    tensor.external_data.add(key="location", value="link.bin")
    tensor.external_data.add(key="offset", value="1")
    (tmp_path / "m.onnx").write_bytes(identity_of(tensor).SerializeToString())
    assert_same(onnx_assay.Model(tmp_path / "m.onnx").run({})[0], [X])


@pytest.mark.parametrize("versions", [(11, 13), (13, 11)])
def test_of_two_imports_of_a_domain_the_higher_holds(versions):
    source = "g (float[1,2,2] x) => (y) { y = Softmax(x) }"
    model = load(source, opset=versions[0], header=f', "ai.onnx": {versions[1]}')
    assert_same(model.run({"x": np.zeros((1, 2, 2), np.float32)})[0], [np.full((1, 2, 2), 0.5, np.float32)])


def test_a_name_that_a_subgraph_reads_before_hiding_it_is_refused():
    with pytest.raises(onnx_assay.InvalidError, match="'x' is read before this node defines it"):
        load("""g (float[3] x, float[3] z, bool c) => (y) {
          y = If(c) <then_branch = t () => (r) { r = Neg(x)\n x = Abs(z) }, else_branch = e () => (z) {}>
        }""")


def test_a_loop_gives_its_body_lists_of_one_where_it_declares_them():
    model = load("""g () => (numbers, flags) <int64 n = {2}, bool c = {1}> {
      numbers, flags = Loop(n, c) <body = b (int64[1] i, bool[1] go) => (go, i, go) {}>
    }""")
    outputs, notes = model.run({})
    assert_same(outputs, [np.int64([[0], [1]]), np.bool_([[True], [True]])])
    assert [kind for kind, _, _ in notes] == ["deviation"] * 2


def test_a_sequence_that_grows_without_end_meets_the_memory_limit():
    model = load("""g (float[3] x) => (y) <int64 n = {1000000}> {
      empty = SequenceEmpty()
      y = Loop(n, , empty) <body = b (i, go, s) => (go, longer) { longer = SequenceInsert(s, x) }>
    }""")
    onnx_assay.set_memory_limit(16 << 20)
    try:
        with pytest.raises(onnx_assay.LimitError, match="memory limit"):
            model.run({"x": X})
    finally:
        onnx_assay.set_memory_limit(1 << 34)
