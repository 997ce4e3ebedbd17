import numpy as np
import onnx
import pytest
from one_node import assert_same, run_text

import onnx_assay

GRADIENT = "ai.onnx.preview.training.Gradient"


def run_graph(body, outputs, opset=21, initializers="", **feeds):
    inputs = ", ".join(feeds)
    header = f'<ir_version: 10, opset_import: ["": {opset}, "ai.onnx.preview.training": 1]>'
    return run_text(f"{header} g ({inputs}) => ({outputs}) {initializers} {{ {body} }}", **feeds)


def gradients(body, **feeds):
    names = ", ".join(f'"{name}"' for name in feeds)
    outputs = ", ".join(f"d{name}" for name in feeds)
    got = run_graph(f'{body} {outputs} = {GRADIENT} <xs = [{names}], y = "y"> ({", ".join(feeds)})', outputs, **feeds)
    return got if len(feeds) > 1 else [got]


def assert_matches_differences(body, **feeds):
    """Along one random direction for each input."""
    rng = np.random.default_rng(1)
    for (name, x), got in zip(feeds.items(), gradients(body, **feeds), strict=True):
        step = rng.normal(size=x.shape) * 1e-6
        above, below = (run_graph(body, "y", **feeds | {name: np.asarray(x + s)}) for s in (step, -step))
        assert got.shape == x.shape
        np.testing.assert_allclose(np.sum(got * step), np.sum(above - below) / 2, rtol=1e-6, atol=1e-14)


UNARY = (
    "Abs Acos Acosh Asin Asinh Atan Atanh Cos Cosh Erf Exp Identity LeakyRelu Log Neg Reciprocal Relu Sigmoid Sin Sinh"
    " Softplus Softsign Sqrt Tan Tanh"
)


@pytest.mark.parametrize("op", UNARY.split())
def test_unary_operators_and_their_second_derivatives(op):
    x = np.array([-0.7, -0.2, 0.4, 0.8]) + (2 if op in ("Acosh", "Log", "Sqrt") else 0)
    assert_matches_differences(f"t = {op}(x) y = Mul(t, x)", x=x)
    assert_matches_differences(f't = {op}(x) u = Mul(t, x) y = {GRADIENT} <xs = ["x"], y = "u"> (x)', x=x)


@pytest.mark.parametrize("op", ["Add", "Sub", "Mul", "Div", "Pow", "Sum", "Mean"])
@pytest.mark.parametrize("shapes", [((2, 1, 3), (4, 1)), ((), (3,)), ((0, 2), (2,))])
def test_broadcasting(op, shapes):
    rng = np.random.default_rng(0)
    a, b = (np.asarray(rng.random(shape) + 0.5) for shape in shapes)
    assert_matches_differences(f"t = {op}(a, b) y = Sin(t)", a=a, b=b)


@pytest.mark.parametrize(
    "shapes", [((2, 3), (3, 4)), ((3,), (3,)), ((3,), (2, 3, 4)), ((2, 4, 3), (3,)), ((2, 1, 4, 3), (5, 3, 2))]
)
def test_matmul(shapes):
    rng = np.random.default_rng(0)
    a, b = (rng.normal(size=shape) for shape in shapes)
    assert_matches_differences("t = MatMul(a, b) y = Sin(t)", a=a, b=b)
    second = f't = MatMul(a, b) u = Sin(t) g, h = {GRADIENT} <xs = ["a", "b"], y = "u"> (a, b) y = Mul(g, g)'
    assert_matches_differences(second, a=a, b=b)


def test_rounds_once():
    x = np.linspace(-2, 2, 41).astype(np.float16)
    wide = x.astype(np.float64)
    want = 2 * wide * np.cos(wide * wide) * np.exp(np.sin(wide * wide))
    assert_same(gradients("s = Mul(x, x) t = Sin(s) y = Exp(t)", x=x)[0], want.astype(np.float16))


def test_tails_and_flat_places():
    assert_same(gradients("y = Sigmoid(x)", x=np.array(50.0))[0], np.exp(-50.0), rtol=1e-15)
    assert_same(gradients("y = Tanh(x)", x=np.array(50.0))[0], 4 * np.exp(-100.0), rtol=1e-15)
    assert_same(gradients("t = Relu(x) y = Sqrt(t)", x=np.array([-1.0, 4]))[0], np.array([0, 0.25]))
    got = gradients("y = Pow(x, p)", x=np.array([0.0, 0]), p=np.array([0.0, 2]))
    assert (got[0].tolist(), got[1][1]) == ([0, 0], 0)


def test_at_another_point_of_an_intermediate_value():
    body = f"""d, "" = {GRADIENT} <xs = ["h", "x"], zs = ["z"], y = "y"> (point, x, other)
        h = Floor(x) t = Transpose(z) p = Constant <value_int = 2> () s = Pow(h, p) u = Mul(s, t) y = Mul(u, w)"""
    feeds = {"x": np.float32(1), "z": np.float32([[1]]), "point": np.float32(5), "other": np.float32([[3, 4]])}
    assert_same(run_graph(body, "d", initializers="<float w = {10}>", **feeds), np.float32(700))


def test_a_variable_that_y_ignores_has_gradient_zero():
    assert_same(gradients("y = Neg(a)", a=np.ones(2), b=np.ones(3)), [-np.ones(2), np.zeros(3)])


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (f'y = Softmax(x) d = {GRADIENT} <xs = ["x"], y = "y"> (x)', r"\(Softmax\): it cannot be differentiated"),
        (f'y = Add <broadcast = 1, axis = 0> (x, x) d = {GRADIENT} <xs = ["x"], y = "y"> (x)', "attribute 'axis'"),
        (f'd = {GRADIENT} <xs = ["x"], y = "y"> (x)', "'y' is not defined"),
        (f'd = {GRADIENT} <xs = ["q"], y = "x"> (x)', "'q' in 'xs' or 'zs' is not defined"),
        (f'd = {GRADIENT} <xs = ["x"], y = "x"> (x, x)', "2 inputs"),
        (f'd = {GRADIENT} <xs = ["x"], y = "d"> (x)', "more than 4 deep"),
        (f'd = {GRADIENT} <xs = ["c"], y = "c"> (c)', "bool, which has no gradient"),
        (
            f"""y = Neg(x) d = If(c) <then_branch = a () => (e) {{ e = {GRADIENT} <xs = ["x"], y = "y"> (x) }},
                                      else_branch = b () => (f) {{ f = Neg(x) }}>""",
            "outer graph",
        ),
    ],
)
def test_refusals(body, message):
    with pytest.raises(onnx_assay.AssayError, match=message):
        run_graph(body, "d", opset=6, x=np.ones(2), c=np.array(True))


def run_training(source, **feeds):
    header = '<ir_version: 8, opset_import: ["": 21, "ai.onnx.preview.training": 1]>'
    model = onnx.parser.parse_model(header + source.replace("Gradient", GRADIENT))
    return onnx_assay.Model(model.SerializeToString()).run({name: np.array(v, np.float32) for name, v in feeds.items()})


def test_the_mixed_derivative_of_pow_at_exponent_zero():
    source = """g(float x, float p) => (float d) { y = Pow(x, p)
      a = Gradient<xs=["x"], zs=["p"], y="y">(x, p)  d = Gradient<xs=["p"], zs=["x"], y="a">(p, x) }"""
    assert run_training(source, x=2, p=0)[0][0] == 0.5  # x^(p-1) (1 + p ln x)


def test_a_kink_is_judged_on_the_value_that_the_graph_has():
    source = """g(float x, float k, float c) => (float y, float d) { m = Mul(x, k)  s = Sub(m, c)  y = Relu(s)
      d = Gradient<xs=["x"], zs=["k", "c"], y="y">(x, k, c) }"""
    (y, d), notes = run_training(source, x=0.1, k=10, c=1)
    assert (y, d, len(notes)) == (0, 0, 1)
