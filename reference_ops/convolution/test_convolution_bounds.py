import numpy as np
import pytest
from one_node import bound_fault, run, run_function_body, run_onnxruntime

pytestmark = pytest.mark.parametrize("dtype", [np.float32, np.float16])


def operands(dtype, *shapes):
    rng = np.random.default_rng(0)
    return [rng.normal(size=shape).astype(dtype) for shape in shapes]


def without_last_term(weights):
    weights = weights.copy()
    weights.flat[-1] = 0
    return weights


@pytest.mark.parametrize(
    ("op", "shapes"),
    [
        ("Conv", [(1, 16, 9, 9), (4, 16, 3, 3), (4,)]),
        ("ConvTranspose", [(1, 16, 9, 9), (16, 4, 3, 3), (4,)]),
        ("DeformConv", [(1, 16, 9, 9), (4, 16, 3, 3), (1, 18, 5, 5), (4,), (1, 9, 5, 5)]),
    ],
)
def test_convolutions(dtype, op, shapes):
    x, w, *rest = inputs = operands(dtype, *shapes)
    window = {"strides": [2, 2], "pads": [1, 1, 1, 1]}
    honest = run_onnxruntime(op, *[value.astype(np.float32) for value in inputs], **window).astype(dtype)
    assert bound_fault(honest, op, *inputs, **window) is None
    assert bound_fault(run(op, x, without_last_term(w), *rest, **window), op, *inputs, **window)
    assert bound_fault(run(op, *inputs, strides=[2, 2], pads=[1, 0, 1, 2]), op, *inputs, **window)


def test_col2im(dtype):
    (columns,) = operands(dtype, (1, 9, 25))
    shapes = [np.array([7, 7]), np.array([3, 3])]
    honest = run_onnxruntime("Col2Im", columns.astype(np.float32), *shapes).astype(dtype)
    assert bound_fault(honest, "Col2Im", columns, *shapes) is None
    assert bound_fault(run("Col2Im", without_last_term(columns), *shapes), "Col2Im", columns, *shapes)


@pytest.mark.parametrize("activation", ["none", "silu"])
def test_causal_convolution(dtype, activation):
    x, w, *rest = inputs = operands(dtype, (2, 3, 40), (3, 1, 4), (3,), (2, 3, 3))
    op, settings = "CausalConvWithState", {"activation": activation, "outputs": 2}
    assert bound_fault(run_function_body(op, *inputs, **settings), op, *inputs, **settings) is None
    assert bound_fault(run(op, x, without_last_term(w), *rest, **settings), op, *inputs, **settings)


def test_an_infinity_frees_only_its_own_image_of_a_deformable_convolution(dtype):
    x, w, offsets = np.ones((2, 1, 2, 2), dtype), np.ones((1, 1, 1, 1), dtype), np.zeros((2, 2, 2, 2), dtype)
    x[0, 0, 0, 0] = np.inf
    assert bound_fault(x, "DeformConv", x, w, offsets) is None
    assert bound_fault(x * 2, "DeformConv", x, w, offsets)
