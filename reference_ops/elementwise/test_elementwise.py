"""Arithmetic, comparison and logic."""

import math
import operator

import ml_dtypes
import numpy as np
import pytest
from one_node import assert_matches_onnxruntime, assert_same, run, run_text, run_with_notes

import onnx_assay

INTEGERS = [np.int8, np.int16, np.int32, np.int64, np.uint8, np.uint16, np.uint32, np.uint64]
NAN, INF = np.nan, np.inf


def broadcasting_shapes(rng, count):
    full = rng.choice([0, 1, 2, 3, 23], rng.integers(0, 4), p=[0.05, 0.15, 0.2, 0.2, 0.4])
    return [[dim if rng.random() < 0.7 else 1 for dim in full[rng.integers(0, 2) :]] for _ in range(count)]


def kinds_of_notes(op, *inputs, **rest):
    return [kind for kind, _, _ in run_with_notes(op, *inputs, **rest)[1]]


def wrapped(values, dtype):
    return np.array([value % 2**64 for value in values], np.uint64).astype(dtype)


@pytest.mark.parametrize(
    ("op", "count", "dtype"),
    [(op, 2, np.float32) for op in ("Add", "Sub", "Mul", "Div", "Pow", "Less", "Greater")]
    + [(op, 2, np.int32) for op in ("Add", "Mod", "Equal", "LessOrEqual", "GreaterOrEqual", "BitwiseAnd", "BitwiseOr")]
    + [("BitwiseXor", 2, np.int16), ("BitwiseNot", 1, np.int8), ("Not", 1, bool)]
    + [(op, 2, bool) for op in ("And", "Or", "Xor")]
    + [(op, count, np.float32) for op in ("Max", "Min", "Sum", "Mean") for count in (1, 4)]
    + [(op, 1, np.float32) for op in ("Neg", "Abs", "Sign", "Floor", "Ceil", "Round")],
)
def test_matches_onnxruntime(op, count, dtype):
    rng = np.random.default_rng(len(op))
    for _ in range(4):
        draws = [rng.integers(1, 9, shape) * rng.choice([-1, 1], shape) for shape in broadcasting_shapes(rng, count)]
        inputs = [np.asarray(x > 0 if dtype is bool else x / 2 if dtype is np.float32 else x, dtype) for x in draws]
        assert_matches_onnxruntime(op, *inputs)


def truncated_quotient(a, b):
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


@pytest.mark.parametrize("dtype", [*INTEGERS, ml_dtypes.int4])
@pytest.mark.parametrize(
    ("op", "attributes", "formula"),
    [
        ("Add", {}, operator.add),
        ("Sub", {}, operator.sub),
        ("Mul", {}, operator.mul),
        ("Div", {}, truncated_quotient),
        ("Mod", {}, operator.mod),
        ("Mod", {"fmod": 1}, lambda a, b: a - b * truncated_quotient(a, b)),
        ("Max", {}, max),
        ("Min", {}, min),
        ("Sum", {}, operator.add),
        ("BitwiseXor", {}, operator.xor),
        ("PRelu", {}, lambda a, b: a * b if a < 0 else a),
    ],
)
def test_integers_are_exact_and_wrap(op, attributes, formula, dtype):
    info = ml_dtypes.iinfo(dtype)
    edges = [v for v in (info.min, info.min + 1, -3, -1, 1, 3, info.max - 1, info.max) if v != 0 and v >= info.min]
    a, b = zip(*[(x, y) for x in edges for y in edges], strict=True)
    assert_same(run(op, np.array(a, dtype), np.array(b, dtype), **attributes), wrapped(map(formula, a, b), dtype))


@pytest.mark.parametrize("dtype", [*INTEGERS, ml_dtypes.int4])
def test_unary_integer_operators(dtype):
    info = ml_dtypes.iinfo(dtype)
    x = [info.min, info.min + 1, 0, 1, info.max]
    formulas = {"Neg": operator.neg, "Abs": abs, "BitwiseNot": operator.invert, "Floor": int}
    formulas |= {"Sign": lambda v: (v > 0) - (v < 0), "Relu": lambda v: max(v, 0)}
    for op, formula in formulas.items():
        assert_same(run(op, np.array(x, dtype)), wrapped(map(formula, x), dtype))


def test_large_integers_compare_exactly():
    a = np.array([2**63, 2**64 - 2, 1], np.uint64)
    assert run("Less", a, a + np.uint64(1)).all()
    assert not run("Equal", np.int64(2**53), np.int64(2**53 + 1))


def test_old_broadcasting_lines_up_at_the_axis():
    a = np.arange(24.0).reshape(2, 3, 4)
    b = np.array([1.0, 2, 4])
    assert_same(run("Div", a, b, opset=6, broadcast=1, axis=1), a / b[:, None])
    assert_same(run("Pow", a, b, opset=1, broadcast=1, axis=1), a ** b[:, None])
    assert_same(run("Greater", a, b[:2], opset=1, broadcast=1, axis=0), a > b[:2, None, None])
    assert kinds_of_notes("Max", a, b[:1], opset=6) == ["deviation"]


def test_real_remainders():
    a, b = np.array([5.5, -5.5, 1e300, INF, 1, 1]), np.array([-2, 2, 7, 1, 0, INF])
    assert_same(run("Mod", a, b, fmod=1), np.array([1.5, -1.5, int(1e300) % 7, NAN, NAN, 1]))
    assert_same(run("Mod", a[:2], b[:2]), [-0.5, 0.5])
    assert kinds_of_notes("Mod", a, b) == ["deviation"]


def test_integer_powers():
    assert run("Pow", np.int64(3), np.int64(39)) == 3**39
    assert run("Pow", np.int64(-3), np.float32(39)) == (-3) ** 39
    assert_same(run("Pow", np.int32([1, -1, -1, 2, 0]), np.int8([-3, -3, -2, -1, 0])), np.int32([1, -1, 1, 0, 1]))
    assert_same(run("Pow", np.int32([49, 50, 8]), np.float32(0.5)), np.int32([7, 7, 2]))
    assert kinds_of_notes("Pow", np.int32(-2), np.int32(31)) == []
    assert kinds_of_notes("Pow", np.int32(2), np.int32(31)) == ["unspecified"]
    assert kinds_of_notes("Pow", np.int32(-2), np.float32(0.5)) == ["unspecified"]


def test_a_long_integer_exponent_keeps_its_parity():
    assert_same(run("Pow", np.float32([-1, -2, -0.5]), np.int64(2**62 + 1)), np.float32([-1, -INF, 0]))


def test_nan_wins_a_maximum_and_zeros_are_ordered():
    a, b = np.array([NAN, 1, 0.0, -0.0]), np.array([1, NAN, -0.0, 0.0])
    for op, negative in (("Max", False), ("Min", True)):
        assert_same(run(op, a, b), np.array([NAN, NAN, 0, 0]))
        assert (np.signbit(run(op, a, b)[2:]) == negative).all()
        assert kinds_of_notes(op, a, b) == ["unspecified"]


def test_sums_round_once_and_do_not_overflow_needlessly():
    assert run("Sum", *np.float16([2048, 1, 1])) == 2050
    big = np.array([1.5e308, 5e-324])
    assert_same(run("Mean", big, big, big, big), big)
    assert_same(run("Sum", big, big, -big), big)
    assert_same(run("Sum", big, big), [INF, 1e-323])


@pytest.mark.parametrize(
    "dtype", [bool, np.int8, np.float16, np.float32, np.int64, np.complex64, np.complex128, object]
)
def test_where_moves_any_type(dtype):
    rng = np.random.default_rng(5)
    for _ in range(8):
        condition, x, y = (np.asarray(rng.integers(0, 9, shape)) for shape in broadcasting_shapes(rng, 3))
        x, y = ((v.astype(str) if dtype is object else v).astype(dtype) for v in (x, y))
        assert_same(run("Where", condition > 4, x, y), np.where(condition > 4, x, y))


def test_equal_broadcasts_strings():
    words = np.array(["a", "", "é"], object)
    assert_same(run("Equal", words, words[:, None]), np.eye(3, dtype=bool))


@pytest.mark.parametrize("dtype", [np.uint8, np.uint64])
def test_shifts(dtype):
    width = np.iinfo(dtype).bits
    x, amounts = 2**width - 3, [0, 1, width - 1, width, 200]
    for direction, formula in (("LEFT", operator.lshift), ("RIGHT", operator.rshift)):
        got, notes = run_with_notes("BitShift", dtype(x), np.array(amounts, dtype), direction=direction)
        assert_same(got, wrapped([formula(x, amount) for amount in amounts], dtype))
        assert [kind for kind, _, _ in notes] == ["unspecified"]


@pytest.mark.parametrize("dtype", [ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2, ml_dtypes.float8_e5m2fnuz])
def test_classification_of_every_bit_pattern(dtype):
    x = np.arange(256, dtype=np.uint8).view(dtype)
    wide = x.astype(np.float32)
    assert_same(run("IsNaN", x), np.isnan(wide))
    assert_same(run("IsInf", x, detect_negative=0), wide == INF)
    assert_same(run("IsInf", x, detect_positive=0), wide == -INF)


def test_under_double_precision_steps_see_rounded_values_and_selections_do_not():
    source = """<ir_version: 10, opset_import: ["" : 21]>
    g (float a, float b, float c) => (float floor, bool equal, float rest) {
      p = Mul(a, b)
      floor = Floor(p)
      equal = Equal(p, c)
      chosen = Where(equal, p, a)
      rest = Sub(chosen, c)
    }"""
    a, b, c = (np.array(value, np.float32) for value in (0.7, 10, 7))
    assert math.floor(float(a) * 10) == 6
    assert run_text(source, "double", a=a, b=b, c=c) == [7, True, float(a) * 10 - 7]


@pytest.mark.parametrize(
    ("op", "inputs", "attributes", "message"),
    [
        ("Div", [np.int32([1, 2]), np.int32([1, 0])], {}, "divided by zero"),
        ("Mod", [np.uint8(1), np.uint8(0)], {}, "divided by zero"),
        ("Mod", [np.int8(1), np.int8(1)], {"fmod": 2}, "fmod"),
        ("Pow", [np.int32(0), np.int32(-1)], {}, "negative power"),
        ("Add", [np.zeros(2), np.zeros(3)], {}, "do not broadcast"),
        ("Sub", [np.zeros(2), np.zeros(3)], {"opset": 6, "broadcast": 1, "axis": 4}, "axis 4"),
        ("Where", [np.zeros(2, bool), np.zeros(3), np.zeros(3)], {}, "do not broadcast"),
        ("And", [np.int32(1), np.int32(2)], {}, "expected bool"),
        ("BitwiseOr", [np.float32(1), np.float32(2)], {}, "expected integers"),
        ("BitShift", [np.uint8(1), np.uint8(1)], {"direction": "UP"}, "direction"),
        ("Add", [np.complex64(1), np.complex64(1)], {}, "complex64"),
        ("Exp", [np.array("a", object)], {}, "string"),
    ],
)
def test_errors(op, inputs, attributes, message):
    with pytest.raises(onnx_assay.AssayError, match=message):
        run(op, *inputs, **attributes)
