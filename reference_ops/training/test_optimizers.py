import numpy as np
import pytest
from one_node import assert_same, bound_fault, model_of, run
from onnx.reference import ReferenceEvaluator

import onnx_assay

DOMAIN = "ai.onnx.preview.training"
OPTIMIZERS = [
    ("Adagrad", 1, {"decay_factor": 0.125, "epsilon": 0.5}),
    ("Adam", 2, {"alpha": 0.5, "beta": 0.75, "epsilon": 0.5, "norm_coefficient_post": 0.25}),
    ("Momentum", 1, {"alpha": 0.5, "beta": 0.75, "mode": "standard"}),
    ("Momentum", 1, {"alpha": 0.5, "beta": 0.75, "mode": "nesterov"}),
]


@pytest.mark.parametrize(("op", "states", "attributes"), OPTIMIZERS)
@pytest.mark.parametrize("count", [0, 3])
def test_rounds_once_what_onnx_reference_gives_in_double(op, states, attributes, count):
    rng = np.random.default_rng(count)
    shapes = [(2, 3), (4,), (3,), (4,)] + [(2, 3), (4,)] * states
    narrow = [np.float32(0.25), np.int64(count), *(rng.random(shape, np.float32) for shape in shapes)]
    wide = [x.astype(np.float64) if x.dtype == np.float32 else x for x in narrow]
    rest = {"domain": DOMAIN, "outputs": 2 + 2 * states, "norm_coefficient": 0.5, **attributes}
    model, feeds = model_of(op, *wide, **rest)
    want = ReferenceEvaluator(model).run(None, feeds)
    # It gives Adam's results in float32.
    tolerance = 1e-7 if op == "Adam" else 1e-15
    assert_same(run(op, *wide, **rest), [x.astype(np.float64) for x in want], rtol=tolerance, atol=tolerance)
    assert_same(run(op, *narrow, **rest), [x.astype(np.float32) for x in run(op, *wide, **rest)])


def test_first_adam_step_has_the_size_of_the_rate():
    x, g, zero = np.array([1.0, 1.0]), np.array([3.0, -1e-3]), np.zeros(2)
    got = run("Adam", np.float64(0.25), np.int64(1), x, g, zero, zero, domain=DOMAIN, outputs=3, epsilon=0.0)
    assert_same(got[0], np.array([0.75, 1.25]), rtol=1e-15)


@pytest.mark.parametrize(
    ("tensors", "outputs", "message"),
    [
        ([np.ones(2)] * 4, 2, "3 inputs for each variable"),
        ([np.ones(2)] * 3, 3, "its inputs give 2"),
        ([np.ones(2), np.ones(3), np.ones(2)], 2, "broadcast"),
        ([np.ones(2), np.ones(2, np.float32), np.ones(2)], 2, "float32"),
    ],
)
def test_errors(tensors, outputs, message):
    with pytest.raises(onnx_assay.AssayError, match=message):
        run("Adagrad", np.float32(1), np.int64(0), *tensors, domain=DOMAIN, outputs=outputs)


@pytest.mark.parametrize(("op", "states", "attributes"), OPTIMIZERS)
def test_bounds_admit_float32_and_catch_a_wrong_coefficient(op, states, attributes):
    inputs = [np.float32(0.25), np.int64(2), *np.random.default_rng(0).random((2 + states, 300), np.float32)]
    rest = {"domain": DOMAIN, "outputs": 1 + states, **attributes}
    for norm, is_right in ((0.5, True), (0.5001, False)):
        model, feeds = model_of(op, *inputs, norm_coefficient=norm, **rest)
        got = [x.astype(np.float32) for x in ReferenceEvaluator(model).run(None, feeds)]
        assert (bound_fault(got, op, *inputs, norm_coefficient=0.5, **rest) is None) == is_right


def test_bound_admits_a_quotient_that_overflows_before_it_is_scaled():
    zero, huge = np.float32([0]), np.float32([3e38])
    inputs = [np.float32(2**-30), np.int64(0), zero, zero, huge, zero]
    got = [np.float32([-np.inf]), huge / 2, zero]
    assert bound_fault(got, "Adam", *inputs, domain=DOMAIN, outputs=3, alpha=0.5) is None
