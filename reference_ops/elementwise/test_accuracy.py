"""Elementary functions and activations against MPFR."""

import functools
import math

import gmpy2
import ml_dtypes
import numpy as np
import pytest
from gmpy2 import mpfr
from one_node import assert_same, model_of, run

import onnx_assay

SAMPLES = 60


def single(value):
    """An attribute as a model holds it."""
    return mpfr(float(np.float32(value)))


def sigmoid(x):
    return 1 / (1 + gmpy2.exp(-x))


def softplus(x):
    return x + gmpy2.log1p(gmpy2.exp(-x)) if x > 0 else gmpy2.log1p(gmpy2.exp(x))


def gelu(x, approximate="none"):
    if approximate == "tanh":
        return x * sigmoid(2 * gmpy2.sqrt(2 / gmpy2.const_pi()) * (x + mpfr("0.044715") * x**3))
    return x * gmpy2.erfc(-x / gmpy2.sqrt(2)) / 2


def selu(x, alpha=1.67326319217681884765625, gamma=1.05070102214813232421875):
    return single(gamma) * (x if x > 0 else single(alpha) * gmpy2.expm1(x))


TRIGONOMETRIC = ["Sin", "Cos", "Tan", "Asin", "Acos", "Atan"]
HYPERBOLIC = [op + "h" for op in TRIGONOMETRIC]
ELEMENTARY = {op: getattr(gmpy2, op.lower()) for op in ["Sqrt", "Exp", "Log", "Erf", *TRIGONOMETRIC, *HYPERBOLIC]}
ELEMENTARY["Expm1"] = gmpy2.expm1
ELEMENTARY["Log1p"] = gmpy2.log1p
ELEMENTARY["Reciprocal"] = lambda x: 1 / x

ACTIVATIONS = {
    "Sigmoid": sigmoid,
    "Softplus": softplus,
    "Softsign": lambda x: x / (1 + abs(x)),
    "Mish": lambda x: x * gmpy2.tanh(softplus(x)),
    "Gelu": gelu,
    "Swish": lambda x, alpha=1: x * sigmoid(single(alpha) * x),
    "HardSigmoid": lambda x: max(mpfr(0), min(mpfr(1), single(0.2) * x + 0.5)),
    "HardSwish": lambda x: x * max(0, min(1, (x + 3) / 6)),
    "Elu": lambda x, alpha=1: selu(x, alpha, 1),
    "Selu": selu,
    "Celu": lambda x, alpha: x if x > 0 else single(alpha) * gmpy2.expm1(x / single(alpha)),
}

CASES = [(op, {}) for op in ELEMENTARY | ACTIVATIONS if op != "Celu"] + [
    ("Gelu", {"approximate": "tanh"}),
    ("Swish", {"alpha": 1.702}),
    ("Swish", {"alpha": -0.3}),
    ("Elu", {"alpha": 1.5}),
    ("Selu", {"alpha": 2.0, "gamma": 3.0}),
    ("Celu", {"alpha": 0.7}),
    ("Celu", {"alpha": -3.0}),
]
each_case = pytest.mark.parametrize(("op", "attributes"), CASES, ids=str)


@pytest.fixture(autouse=True)
def wide_arithmetic():
    # Enough to see x^2 beside x at float32's smallest subnormal.
    with gmpy2.context(precision=200):
        yield


@functools.cache
def arguments(samples=SAMPLES):
    rng = np.random.default_rng(1)
    largest = np.finfo(np.float64).max
    # Zeros and poles, the ends of exp's range, and the points at which one formula hands over to another.
    landmarks = np.array([1, 2.5, 3, np.pi / 2, np.pi, 1e6 * np.pi, 40, 600, 709, 1e150, 2.0**-1022, largest / 2])
    landmarks = np.append(landmarks, [math.log(largest), math.log(largest) + math.log(2), 745.1332191019411])
    magnitudes = [
        [0, 5e-324, 1.5e-323, 1e-310, 1e200, largest, 6381956970095103 * 2.0**797],
        *(landmarks * (1 + step * 2.0**-52) for step in (-2, -1, 0, 1)),
        rng.uniform(0, 1, samples),
        rng.uniform(0, 8, samples),
        rng.uniform(8, 40, samples // 2),
        1 + rng.choice([-1, 1], samples // 2) * 2 ** rng.uniform(-52, -1, samples // 2),
        2 ** rng.uniform(-60, 60, samples),
        2 ** rng.uniform(-1074, 1024, samples),
        # Where the tails of Gelu's two forms, of Swish and of the exponentials become subnormal.
        *(rng.uniform(*ends, samples // 4) for ends in [(21, 21.7), (37, 38.7), (415, 445), (700, 755), (709, 711)]),
    ]
    x = np.concatenate(magnitudes)
    return np.concatenate([x, -x])


def nearest(exact, dtype):
    """Rounds once, with ties to even."""
    value = float(exact)
    if dtype == np.float64 or not math.isfinite(value) or value == 0:
        return value
    info = ml_dtypes.finfo(dtype)
    step = mpfr(2) ** (max(gmpy2.frexp(exact)[0] - 1, info.minexp) - info.nmant)
    value = float(gmpy2.rint(exact / step) * step)
    return value if abs(value) <= float(info.max) else math.copysign(math.inf, value)


def ulp_error(got, exact):
    want = float(exact)
    if not (math.isfinite(want) and math.isfinite(got)):
        return 0 if got == want or (math.isnan(got) and math.isnan(want)) else math.inf
    return float(abs(got - exact) / math.ulp(want))


def exact_values(op, x, attributes):
    function = (ELEMENTARY | ACTIVATIONS)[op]
    return [function(mpfr(value), **attributes) for value in x.astype(np.float64).tolist()]


def worst_error(op, attributes, x):
    errors = map(ulp_error, run(op, x, **attributes).tolist(), exact_values(op, x, attributes))
    return max(zip(errors, x.tolist(), strict=True))


@each_case
def test_float64_is_within_its_bound(op, attributes):
    error, at = worst_error(op, attributes, arguments())
    assert error <= (1.5 if op in ELEMENTARY else 4), at


def narrow_arguments(dtype, samples):
    info = ml_dtypes.finfo(dtype)
    patterns = np.random.default_rng(2).integers(0, 2**info.bits, samples).astype(f"u{info.bits // 8}").view(dtype)
    # Halves of odd subnormals are ties, as are 1/2 + x/4 and 1 + x for odd multiples of the spacing.
    ties = np.outer(
        [1, 3, 5, -1, -3, -5], [float(info.smallest_subnormal), *(float(info.eps) / 2**k for k in range(3))]
    )
    with np.errstate(all="ignore"):
        x = np.concatenate([patterns, ties.ravel().astype(dtype), arguments()[::16].astype(dtype)])
        return x[np.isfinite(x)]


@each_case
@pytest.mark.parametrize("dtype", [np.float32, np.float16, ml_dtypes.bfloat16])
def test_narrow_types_are_rounded_once(op, attributes, dtype):
    x = narrow_arguments(dtype, SAMPLES)
    want = np.array([nearest(exact, dtype) for exact in exact_values(op, x, attributes)]).astype(dtype)
    assert_same(run(op, x, **attributes), want)


@pytest.mark.parametrize("op", ELEMENTARY)
def test_special_arguments_follow_ieee(op):
    x = np.array([np.inf, -np.inf, np.nan, 0.0, -0.0])
    want = np.array([float(exact) for exact in exact_values(op, x, {})])
    got = run(op, x)
    assert_same(got, want)
    assert (np.signbit(got) == np.signbit(want))[~np.isnan(want)].all()


@pytest.mark.parametrize(("op", "attributes"), [case for case in CASES if case[0] in ACTIVATIONS], ids=str)
def test_activations_give_their_limits_and_keep_nan(op, attributes):
    far = mpfr(2) ** 1200
    want = [float(ACTIVATIONS[op](x, **attributes)) for x in (far, -far)]
    assert_same(run(op, np.array([np.inf, -np.inf, np.nan]), **attributes), np.array([*want, np.nan]))


def power_errors(x, y):
    pairs = list(zip(*(array.tolist() for array in np.broadcast_arrays(x, y)), strict=True))
    exact = (mpfr(base) ** mpfr(exponent) for base, exponent in pairs)
    return zip(map(ulp_error, run("Pow", x, y).tolist(), exact), pairs, strict=True)


@pytest.mark.parametrize("exponent", [0, 1, 2, 3, -1, 0.5, -0.5, -2, 7, 1 / 3, 1e300, np.inf, np.nan])
def test_pow_with_one_exponent(exponent):
    x = np.append(arguments()[::3], [-0.0, -1, np.inf, -np.inf, np.nan])
    assert max(power_errors(x, np.float64(exponent)))[0] <= 1.5


def test_pow_up_to_overflow_and_down_through_the_subnormals():
    rng = np.random.default_rng(3)
    x = np.concatenate([2 ** rng.uniform(-1074, 1024, 200), 1 + rng.normal(size=200) * 2 ** rng.uniform(-45, -3, 200)])
    for low, high in [(-1080, 1030), (-1076, -1020), (1024 - 1e-9, 1024 + 1e-9)]:
        error, at = max(power_errors(x, rng.uniform(low, high, x.size) / np.log2(x)))
        assert error <= 1.5, at


@pytest.fixture
def instruction_sets():
    yield onnx_assay.instruction_sets()
    onnx_assay.use_instruction_set(onnx_assay.instruction_sets()[-1])


@pytest.mark.parametrize(("op", "attributes"), [*CASES, ("Pow", {})], ids=str)
def test_bits_are_the_same_on_every_instruction_set(op, attributes, instruction_sets):
    x = np.append(arguments(400), [np.inf, -np.inf, np.nan])
    # Sorted, so that most blocks hold no argument that sends them down the guarded path.
    x = x[np.argsort(np.abs(x))]
    inputs = [x, np.random.default_rng(4).normal(size=x.size).round(1)] if op == "Pow" else [x]
    model, feeds = model_of(op, *inputs, **attributes)
    loaded = onnx_assay.Model(model.SerializeToString())
    results = set()
    for name in instruction_sets:
        onnx_assay.use_instruction_set(name)
        results.add(loaded.run(feeds)[0][0].tobytes())
    assert len(results) == 1


@pytest.mark.parametrize("dtype", [np.uint8, np.int16, np.int32, np.int64])
def test_words_match_numpy_across_blocks_and_threads(dtype, instruction_sets):
    rng = np.random.default_rng(5)
    a, b = (rng.integers(-(2**62), 2**62, shape).astype(dtype) for shape in [(301, 1, 67), (9, 67)])
    condition = rng.random((301, 9, 1)) < 0.5
    for name in instruction_sets:
        onnx_assay.use_instruction_set(name)
        assert_same(run("Mul", a, b), a * b)
        assert_same(run("Where", condition, a, b), np.where(condition, a, b))


@pytest.mark.parametrize("form", ["none", "tanh"])
def test_geglu_is_rounded_once(form):
    a, b = np.random.default_rng(3).uniform(-6, 6, (2, 200)).astype(np.float16)
    want = [nearest(gelu(mpfr(float(x)), form) * float(y), np.float16) for x, y in zip(a, b, strict=True)]
    assert_same(run("GeGLU", a, b, approximate=form, opset=29), np.float16(want))
    with pytest.raises(onnx_assay.InvalidError, match="must have one shape"):
        run("GeGLU", a, b[:1], opset=29)
