"""Honest implementations lie within the bounds, and faulty ones do not."""

import ml_dtypes
import numpy as np
import pytest
from one_node import bound_fault, run, run_function_body

DTYPES = [np.float32, np.float16]


def draw(dtype, seed=0, low=-6, high=6):
    return np.random.default_rng(seed).uniform(low, high, 2000).astype(dtype)


def truncated(exact, dtype):
    nearest = exact.astype(dtype)
    return np.where(np.abs(nearest) > np.abs(exact), np.nextafter(nearest, dtype(0)), nearest)


FORMULAS = {
    "Exp": np.exp,
    "Sin": np.sin,
    "Tan": np.tan,
    "Atan": np.arctan,
    "Tanh": lambda x: 2 / (1 + np.exp(-2 * x)) - 1,
    "Sinh": lambda x: (np.exp(x) - np.exp(-x)) / 2,
    "Sigmoid": lambda x: np.tanh(x / 2) / 2 + 0.5,
    "HardSwish": lambda x: x * np.clip(x + 3, 0, 6) / 6,
    "Reciprocal": np.reciprocal,
}


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("op", FORMULAS)
def test_usual_formulas_pass_and_a_small_error_does_not(op, dtype):
    x = draw(dtype)
    honest = FORMULAS[op](x.astype(np.float32)).astype(dtype)
    assert bound_fault(honest, op, x) is None
    assert bound_fault(honest * (1 + np.finfo(dtype).eps * (32 if dtype is np.float32 else 2)), op, x)


@pytest.mark.parametrize(
    ("dtype", "accumulator"), [(np.float64, "float32"), (np.float32, "float32"), (np.float16, "float16")]
)
@pytest.mark.parametrize(
    ("op", "attributes"),
    [(op, {}) for op in ("Gelu", "Mish", "Softplus", "Softsign", "HardSwish", "HardSigmoid", "Selu", "LeakyRelu")]
    + [(op, {"alpha": 0.3}) for op in ("Elu", "Swish", "ThresholdedRelu")]
    + [("Gelu", {"approximate": "tanh"}), ("Shrink", {"lambd": 0.3, "bias": 0.7})],
    ids=str,
)
def test_function_bodies_pass(op, attributes, dtype, accumulator):
    x = np.concatenate([draw(dtype), draw(dtype, 1, -100, 100), np.array([0.3, np.inf, -np.inf, np.nan], dtype)])
    assert bound_fault(run_function_body(op, x, **attributes), op, x, accumulator=accumulator, **attributes) is None


@pytest.mark.parametrize("dtype", DTYPES)
def test_the_wrong_gelu_is_caught(dtype):
    x = draw(dtype)
    assert bound_fault(run("Gelu", x, approximate="tanh"), "Gelu", x)
    assert bound_fault(run("Gelu", x), "Gelu", x, approximate="tanh")


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(("op", "formula"), [("Add", np.add), ("Mul", np.multiply), ("Sum", np.add)])
def test_truncation_is_caught(op, formula, dtype):
    a, b = draw(dtype), draw(dtype, 1)
    assert bound_fault(formula(a, b), op, a, b) is None
    assert bound_fault(truncated(formula(a, b, dtype=np.float64), dtype), op, a, b)


def test_division_and_powers_may_take_the_usual_detours():
    a, b = draw(np.float32, 0, 0.01, 50), draw(np.float32, 1)
    assert bound_fault(a * (1 / b), "Div", a, b) is None
    assert bound_fault(np.exp(b * np.log(a)), "Pow", a, b) is None
    assert bound_fault(a**b * np.float32(1.00001), "Pow", a, b)


def test_a_dropped_addend_is_caught():
    parts = [draw(np.float32, seed) for seed in range(4)]
    assert bound_fault(sum(part / 4 for part in parts[::-1]), "Mean", *parts) is None
    assert bound_fault(sum(parts[:3]) / 4, "Mean", *parts)


@pytest.mark.parametrize(
    ("op", "inputs", "attributes"),
    [
        ("Relu", [np.float32([np.nan, 2])], {}),
        ("Sign", [np.float32([np.nan, 2])], {}),
        ("Clip", [np.float32([np.inf, 2])], {}),
        ("Gelu", [np.float32([-np.inf, 2])], {}),
        ("Max", [np.float32([1, 2]), np.float32([np.nan, 1])], {}),
        ("Pow", [np.int64([7, 3]), np.int64([99, 39])], {}),
        ("BitShift", [np.uint8([1, 2]), np.uint8([9, 1])], {"direction": "LEFT"}),
    ],
)
def test_only_the_open_element_is_free(op, inputs, attributes):
    got = run(op, *inputs, **attributes).copy()
    got[0] = 5
    assert bound_fault(got, op, *inputs, **attributes) is None
    got[1] += 1
    assert bound_fault(got, op, *inputs, **attributes)


def test_a_subnormal_may_be_flushed_before_a_step():
    x = np.float32([1e-40, 1])
    assert bound_fault(np.float32([0, 1]), "Ceil", x) is None
    assert bound_fault(np.float32([1, 2]), "Ceil", x)
    assert bound_fault(np.array([False, True]), "Greater", x, np.float32(0)) is None
    assert bound_fault(np.array([True, False]), "Greater", x, np.float32(0))


def test_a_type_without_infinities_saturates_within_the_bound():
    six = np.array([6], ml_dtypes.float4_e2m1fn)
    assert bound_fault(six, "Exp", six) is None
    assert bound_fault(np.array([4], six.dtype), "Exp", six)
    sixes = np.full(40, 6, six.dtype)
    assert bound_fault(sixes, "CumSum", sixes, np.int64(0)) is None


def test_log1p_must_keep_small_results():
    x = draw(np.float32, low=-1e-3, high=1e-3)
    assert bound_fault(np.log1p(x), "Log1p", x, opset=29) is None
    assert bound_fault(np.log(1 + x), "Log1p", x, opset=29)


def test_expm1_must_keep_small_results():
    x = draw(np.float32, low=-1e-3, high=1e-3)
    assert bound_fault(np.expm1(x), "Expm1", x, opset=29) is None
    assert bound_fault(np.exp(x) - 1, "Expm1", x, opset=29)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(("form", "other"), [("none", "tanh"), ("tanh", "none")])
def test_geglu_may_round_its_gate_but_not_take_the_other_form(dtype, form, other):
    a, b = draw(dtype), draw(dtype, 1)
    gate = run_function_body("Gelu", a.astype(np.float32), approximate=form).astype(dtype)
    assert bound_fault(gate * b, "GeGLU", a, b, approximate=form, opset=29) is None
    assert bound_fault(run("GeGLU", a, b, approximate=other, opset=29), "GeGLU", a, b, approximate=form, opset=29)


def test_erf_may_follow_abramowitz_and_stegun_but_no_coarser_formula():
    x = draw(np.float32, low=-3, high=3)
    polynomial = np.zeros_like(x)
    for factor in np.float32([0.0000430638, 0.0002765672, 0.0001520143, 0.0092705272, 0.0422820123, 0.0705230784]):
        polynomial = (polynomial + factor) * np.abs(x)
    power = polynomial + 1
    for _ in range(4):
        power *= power
    assert bound_fault(np.copysign(1 - 1 / power, x), "Erf", x) is None
    t = 1 / (1 + 0.47047 * np.abs(x))
    three_terms = 1 - t * (0.3480242 + t * (-0.0958798 + t * 0.7478556)) * np.exp(-x * x)
    assert bound_fault(np.copysign(three_terms, x), "Erf", x) is not None
