"""What onnx.reference's evaluator offers, held to that evaluator where both can run it."""

import os
import subprocess

import numpy as np
import onnx
import onnx.reference
import pytest
from harness import ROOT, parse
from one_node import assert_same
from onnx import TensorProto, helper
from onnx.model_container import make_large_model, make_large_tensor_proto
from onnx.reference.op_run import OpRun, OpRunExpand

import onnx_assay
from onnx_assay import ReferenceEvaluator

X = np.float32([1, -2])
BOTH = pytest.mark.parametrize("evaluator", [ReferenceEvaluator, onnx.reference.ReferenceEvaluator])
MY = ', "my": 1'


def with_functions(source, *functions):
    model = parse(source, header=MY)
    for function in functions:
        model.functions.append(
            onnx.parser.parse_function(f'<domain: "my", opset_import: ["": 21, "my": 1]> {function}')
        )
    return model


@pytest.mark.parametrize(("feed", "said"), [(np.float64([1, -2]), "float64[2]"), (np.float32([[3]]), "float32[1, 1]")])
def test_a_feed_that_differs_from_its_declaration_runs_with_a_note(feed, said):
    model = parse("g (float[2] x) => (y) { y = Neg(x) }")
    evaluator = ReferenceEvaluator(model)
    assert_same(evaluator.run(None, {"x": feed}), [-feed])
    assert evaluator.notes == [("deviation", "", f"input 'x' is {said}, but the model declares float32[2]")]
    evaluator.run(None, {"x": X})
    assert evaluator.notes == []
    with pytest.raises(onnx_assay.InvalidError, match="but the model declares"):
        ReferenceEvaluator(model, strict=True).run(None, {"x": feed})
    with pytest.raises(onnx_assay.InvalidError, match="but the model declares"):
        onnx_assay.Model(model.SerializeToString()).run({"x": feed})


@BOTH
def test_a_feed_replaces_an_initializer_and_not_a_result(evaluator):
    model = parse("g (float[2] x) => (y) <float[2] w = {1, 2}> { t = Neg(x)\n y = Mul(t, w) }")
    assert_same(evaluator(model).run(None, {"x": X, "w": X, "t": X}), [np.float32([-1, -4])])
    with pytest.raises(onnx_assay.InvalidError, match="'w' is fed, but is not an input"):
        ReferenceEvaluator(model, strict=True).run(None, {"x": X, "w": X})


@BOTH
def test_none_omits_an_input(evaluator):
    model = parse("g (float[2] x, float low, float high) => (y) { y = Clip(x, low, high) }")
    assert_same(evaluator(model).run(None, {"x": X, "low": None, "high": np.zeros((), "f")}), [np.float32([0, -2])])


def test_an_omitted_output_keeps_its_place():
    node = helper.make_node("Unique", ["x"], ["values", "", "", "counts"])
    values, first, inverse, counts = ReferenceEvaluator(node).run(None, {"x": np.float32([4, 3, 4])})
    assert (values.tolist(), first, inverse, counts.tolist()) == ([3, 4], None, None, [1, 2])


@pytest.mark.parametrize("verbose", range(7))
def test_verbose_prints_what_onnx_prints(capsys, verbose):
    model = with_functions(
        "g (float[2] x) => (y) <float[7] w = {1, 2, 3, 4, 5, 6, 7}> { t = my.Twice(x)\n y = Concat<axis = 0>(t, w) }",
        "Twice (a) => (b) { b = Add(a, a) }",
    )
    printed = []
    for evaluator in (ReferenceEvaluator, onnx.reference.ReferenceEvaluator):
        (y,) = evaluator(model, verbose=verbose).run(None, {"x": X})
        assert y.tolist() == [2, -4, 1, 2, 3, 4, 5, 6, 7]
        printed.append(capsys.readouterr().out)
    assert printed[0] == printed[1] and bool(printed[0]) == (verbose > 1)


def test_verbose_shows_the_node_that_fails_and_changes_no_value(capsys):
    model = parse("g (float[2] x, float[N] z) => (y) { t = Exp(x)\n u = Log(t)\n y = Sub(u, z) }")
    with pytest.raises(onnx_assay.InvalidError, match=r"node '2' \(Sub"):
        ReferenceEvaluator(model, verbose=2).run(None, {"x": X, "z": np.ones(3, "f")})
    assert capsys.readouterr().out.endswith("Sub(u, z) -> y\n")
    small = np.float32([1e-9, 2e-9])
    (y,) = ReferenceEvaluator(model, verbose=3, precision="double").run(None, {"x": small, "z": 0 * X})
    np.testing.assert_allclose(y, small, rtol=1e-6)


class Sigmoid(OpRun):
    def _run(self, x):
        return (np.full_like(x, 3),)


def test_an_expanded_operator_runs_its_function_body():
    class Swish(OpRunExpand):
        pass

    model = helper.make_model(parse("g (float[2] x) => (y) { y = Swish(x) }").graph)
    assert_same(ReferenceEvaluator(model, new_ops=[Swish, Sigmoid]).run(None, {"x": X}), [3 * X])
    assert ReferenceEvaluator(model, new_ops=[Sigmoid]).run(None, {"x": X})[0][0] == pytest.approx(1 / (1 + np.exp(-1)))


@pytest.mark.parametrize(
    ("op", "call", "want"),
    [
        ("LeakyRelu", "LeakyRelu(x)", [1, -0.02]),
        ("LeakyRelu", "LeakyRelu<alpha = 0.5>(x)", [1, -1]),
        ("Clip", 'Clip(x, "", z)', [0, -2]),
        ("SequenceMap", "SequenceMap<body = b (float[2] i) => (float[2] o) { o = Max(i, z) }>(s)", [[1, 0]]),
    ],
)
def test_an_expansion_has_defaults_omitted_inputs_and_outer_values(op, call, want):
    model = parse(f"g (float[2] x) => (y) <float z = {{0}}> {{ s = SequenceConstruct(x)\n y = {call} }}")
    (y,) = ReferenceEvaluator(model, new_ops=[type(op, (OpRunExpand,), {})]).run(None, {"x": X})
    np.testing.assert_allclose(y, want)


def test_new_ops_that_cannot_work_are_refused_at_once():
    model = parse("g (float[2] x) => (y) { y = Neg(x) }")
    with pytest.raises(onnx_assay.UnsupportedError, match="Neg cannot be expanded"):
        ReferenceEvaluator(model, new_ops=[type("Neg", (OpRunExpand,), {})])
    with pytest.raises(TypeError, match="not a subclass"):
        ReferenceEvaluator(model, new_ops=[type("Neg", (), {"op_domain": ""})])


class Again(OpRun):
    op_domain = "my"

    def need_context(self):
        return True

    def _run(self, x, body=None, context=None, attributes=None):
        for _ in range(2):
            (x,) = body.run(None, context | {"i": x})
        return (x + context["unread"],)


@BOTH
def test_an_operator_has_a_context_and_a_subgraph(evaluator):
    source = """g (float[2] x) => (y) <float w = {3}> {
        unread = Abs(x)
        y = my.Again<body = b (float[2] i) => (float[2] o) { o = Mul(i, w) }>(x)
    }"""
    assert_same(evaluator(parse(source, header=MY), new_ops=[Again]).run(None, {"x": X}), [np.float32([10, -16])])


class Calls(OpRun):
    op_domain = "my"
    count = 0

    def _run(self, step=1):
        self.count += step
        return (np.array(self.count), np.array(" ".join(self.onnx_node.output)))


@BOTH
def test_an_operator_keeps_state_and_sees_its_own_node(evaluator):
    session = evaluator(parse("g () => (n, names) { n, names = my.Calls() }", header=MY), new_ops=[Calls])
    assert [[value.item() for value in session.run(None, {})] for _ in range(2)] == [[1, "n names"], [2, "n names"]]


def test_an_operator_in_a_function_gets_the_callers_attributes():
    function = "F <by> () => (n) { n = my.Calls<step: int = @by>() }"
    model = with_functions("g () => (a, b) { a = my.F<by = 5>()\n b = my.F() }", function)
    assert ReferenceEvaluator(model, new_ops=[Calls]).run(None, {}) == [5, 1]
    caller = helper.make_node("F", [], ["n"], domain="my", by=7)
    assert ReferenceEvaluator(caller, functions=[ReferenceEvaluator(model.functions[0], new_ops=[Calls])]).run(
        None, {}
    ) == [7]


def test_a_function_shows_its_intermediates_and_has_its_defaults():
    source = "F <slope: float = 0.5> (x) => (y) { t = LeakyRelu<alpha: float = @slope>(x)\n y = Neg(t) }"
    evaluator = ReferenceEvaluator(with_functions("g () => () {}", source).functions[0])
    assert evaluator.run(None, {"x": X}, intermediate=True)["t"].tolist() == [1, -1]
    assert evaluator.run(["t"], {"x": X}, {"slope": 2.0})[0].tolist() == [1, -4]


def test_a_container_gives_its_large_tensors():
    branch = "b () => (float[2] o) { o = Identity(inner) }"
    source = f"g (float[2] x) => (y) <bool c = {{1}}> {{ t = If<then_branch = {branch}, else_branch = {branch}>(c)\n"
    model = parse(source + "y = Sum(x, w, t) }")
    model.graph.initializer.append(make_large_tensor_proto("#w", "w", TensorProto.FLOAT, (2,)))
    for attribute in model.graph.node[0].attribute:
        attribute.g.initializer.append(make_large_tensor_proto("#inner", "inner", TensorProto.FLOAT, (2,)))
    container = make_large_model(model.graph, {"#w": 10 * X, "#inner": 100 * X}, opset_imports=model.opset_import)
    before = container.model_proto.SerializeToString()
    evaluator = ReferenceEvaluator(container, strict=True)
    assert_same(evaluator.run(None, {"x": X}), [111 * X])
    assert (evaluator.required_input_names, container.model_proto.SerializeToString()) == (["x"], before)


def test_external_data_is_found_under_verbose_and_new_ops(tmp_path):
    model = parse("g (float[2] x) => (y) { t = Sigmoid(x)\n y = Mul(t, w) }")
    model.graph.initializer.append(onnx.numpy_helper.from_array(X, "w"))
    onnx.save(model, tmp_path / "m.onnx", save_as_external_data=True, size_threshold=0)
    assert_same(ReferenceEvaluator(tmp_path / "m.onnx", verbose=3, new_ops=[Sigmoid]).run(None, {"x": X}), [3 * X])


@BOTH
def test_declared_types_are_given_by_name(evaluator):
    session = evaluator(parse("g (float[2] x) => (float[2] y) { t = Neg(x)\n y = Neg(t) }"))
    assert session.get_result_types("x") == helper.make_tensor_type_proto(TensorProto.FLOAT, [2])
    assert (session.get_result_types("t", exc=False), str(session)) == (None, "ReferenceEvaluator(x) -> y")
    with pytest.raises(RuntimeError, match="'t'"):
        session.get_result_types("t")


ANNOTATIONS = """
import numpy as np, onnx.parser
from onnx.reference.shape_annotation_checker import ShapeAnnotationError
from onnx_assay import ReferenceEvaluator
model = onnx.parser.parse_model('''<ir_version: 10, opset_import: ["": 21]>
g (float[N] x, float[M] z, bool c) => (y) {
  y = If<then_branch = a () => (float[N] o) { o = Neg(z) }, else_branch = b () => (float[M] o) { o = Neg(z) }>(c)
}''')
evaluator = ReferenceEvaluator(model, check_shape_annotations=True)
for n, m, c, checks in [(2, 2, 1, None), (3, 3, 1, None), (2, 3, 0, None), (2, 3, 1, None), (2, 3, 1, False)]:
    feeds = {"x": np.ones(n, "f"), "z": np.ones(m, "f"), "c": np.bool_(c)}
    try:
        print(evaluator.run(None, feeds, check_shape_annotations=checks)[0].size)
    except ShapeAnnotationError:
        print("refused")
"""


@pytest.mark.skipif("ASSAY_NEWEST_PYTHON" not in os.environ, reason="needs the newest onnx")
def test_shape_annotations_share_their_symbols_within_one_run():
    command = [os.environ["ASSAY_NEWEST_PYTHON"], "-c", ANNOTATIONS]
    done = subprocess.run(command, env={"PYTHONPATH": ROOT / "build/python"}, capture_output=True, text=True)
    assert done.stdout.split() == ["2", "3", "3", "refused", "3"], done.stderr


def test_run_node_applies_its_opset_to_the_default_domain():
    encoder = helper.make_node("LabelEncoder", ["x"], ["y"], domain="ai.onnx.ml", keys_floats=[1.0], values_int64s=[4])
    assert_same(onnx_assay.backend.run_node(encoder, [X], opset_version=21)[0], np.int64([4, -1]))
    # Softmax-11 flattens from axis 1 on, and Softmax-13 takes the last axis alone.
    softmax, zeros = helper.make_node("Softmax", ["x"], ["y"]), np.zeros((1, 2, 2), "f")
    assert [onnx_assay.backend.run_node(softmax, [zeros], opset_version=v)[0].max() for v in (11, 13)] == [0.25, 0.5]
