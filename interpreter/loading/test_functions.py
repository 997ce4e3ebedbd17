import numpy as np
import pytest
from harness import parse
from one_node import assert_same

import onnx_assay

X = np.float32([1, 2, 3])


def load(graph, *functions, **options):
    source = graph + "".join(f'\n<domain: "my", opset_import: ["": 21, "my": 1]>\n{body}' for body in functions)
    return onnx_assay.Model(parse(source, header=', "my": 1').SerializeToString(), **options)


# Its own `x` and `r` must not be those of a graph that it is given.
APPLY = """Apply <g> (c, unused) => (y) {
  x = Constant<value_float = 100.0>()
  r = If(c) <then_branch: graph = @g, else_branch: graph = @g>
  y = Add(r, x)
}"""
FORWARD = "Forward <g> (x) => (y) { y = my.Apply<g: graph = @g>(x) }"


@pytest.mark.parametrize(
    ("call", "added"),
    [
        ("my.Apply<g = t () => (r) { r = Add(x, x) }>(c)", 100),
        ("my.Forward<g = t () => (r) { r = Add(x, x) }>(c)", 100),
        ("my.Apply<g = t () => (s) { s = my.Apply<g = u () => (r) { r = Add(x, x) }>(c) }>(c)", 200),
    ],
)
def test_a_graph_passed_to_a_function_sees_the_scope_of_the_call(call, added):
    model = load(f"g (float[3] x, bool c) => (y) {{ y = {call} }}", APPLY, FORWARD, strict=True)
    assert_same(model.run({"x": X, "c": np.bool_(True)})[0], [2 * X + added])


def test_an_output_may_be_an_input_and_an_input_may_be_omitted():
    model = load(
        "g (float[3] x) => (y, z) <float two = {2}> { y, z = my.F(x, , two) }",
        "F (a, low, high) => (a, b) { b = Clip(a, low, high) }",
    )
    assert_same(model.run({"x": X})[0], [X, np.float32([1, 2, 2])])


def test_recursion_through_another_function_and_a_subgraph_is_refused():
    branch = "t () => (r) { r = my.F(c) }"
    with pytest.raises(onnx_assay.InvalidError, match="'F' calls itself"):
        load(
            "g (bool c) => (y) { y = my.F(c) }",
            "F (c) => (y) { y = my.G(c) }",
            f"G (c) => (y) {{ y = If(c) <then_branch = {branch}, else_branch = {branch}> }}",
        )


def test_a_body_that_was_compiled_earlier_counts_towards_the_depth():
    chain = ["F0 (x) => (y) { y = Neg(x) }", *(f"F{i + 1} (x) => (y) {{ y = my.F{i}(x) }}" for i in range(100))]
    graph = "g (float[3] x) => (y) {{ t = my.F60(x)\n y = my.F{}(x) }}"
    assert_same(load(graph.format(99), *chain).run({"x": X})[0], [-X])
    with pytest.raises(onnx_assay.LimitError, match="more than 100 deep"):
        load(graph.format(100), *chain)


def test_a_mistyped_attribute_is_a_deviation():
    model = load("g (float[3] x) => (y) { y = my.F<alfa = 2.0>(x) }", "F <alpha> (a) => (b) { b = Neg(a) }")
    assert [note[2] for note in model.run({"x": X})[1]] == ["its function does not declare attribute 'alfa'"]


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        ("y = my.F(x, x)", "2 inputs, but its function takes 1"),
        ("y, z, w = my.F(x)", "3 outputs, but its function gives 2"),
        ("t, y = my.F(x)", "no value to output 'unset'"),
    ],
)
def test_a_call_that_does_not_fit_its_function(call, cause):
    with pytest.raises(onnx_assay.InvalidError, match=cause):
        load(f"g (float[3] x) => (y) {{ {call} }}", "F (a) => (b, unset) { b = Neg(a) }").run({"x": X})
