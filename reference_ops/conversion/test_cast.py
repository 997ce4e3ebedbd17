from fractions import Fraction
from typing import NamedTuple

import ml_dtypes
import numpy as np
import pytest
from one_node import assert_matches_onnxruntime, assert_same, run, run_function_body, run_with_notes
from onnx import helper

from onnx_assay.errors import AssayError


class Format(NamedTuple):
    """A floating format as ONNX's technical notes define it."""

    dtype: type
    exponent_bits: int
    fraction_bits: int
    bias: int
    reserved: str

    @property
    def sign(self):
        return 1 << (self.exponent_bits + self.fraction_bits)

    def ladder(self):
        """The value of each non-negative finite code in turn, and last the first value past the range."""
        reserved = {"top exponent": 1 << self.fraction_bits, "all ones": 1}.get(self.reserved, 0)
        exponent, fraction = np.divmod(np.arange(self.sign - reserved + 1), 1 << self.fraction_bits)
        significand = fraction + np.where(exponent > 0, 1 << self.fraction_bits, 0)
        return np.ldexp(significand.astype(np.float64), np.maximum(exponent, 1) - self.bias - self.fraction_bits)

    def values(self):
        """The value of every bit pattern."""
        finite = self.ladder()[:-1]
        half = np.concatenate([finite, np.full(self.sign - len(finite), np.nan)])
        if self.reserved == "top exponent":
            half[len(finite)] = np.inf
        values = np.concatenate([half, -half])
        if self.reserved == "minus zero":
            values[self.sign] = np.nan
        return values

    def patterns(self):
        return np.arange(2 * self.sign).astype(f"u{np.dtype(self.dtype).itemsize}").view(self.dtype)

    def decode(self, array):
        return self.values()[array.view(f"u{array.itemsize}")]

    def nearest(self, x, saturate):
        """Midpoints are exact in double, so comparing with them involves no rounding."""
        ladder = self.ladder()
        midpoints = (ladder[:-1] + ladder[1:]) / 2
        below, above = (np.searchsorted(midpoints, np.abs(x), side) for side in ("left", "right"))
        code = np.where(below % 2 == 0, below, above)
        clamps = self.reserved == "nothing" or (saturate and self.sign == 128)
        ladder[-1] = ladder[-2] if clamps else np.inf if self.reserved == "top exponent" else np.nan
        result = np.copysign(ladder[code], x) + (0.0 if self.reserved == "minus zero" else -0.0)
        return np.where(np.isnan(x), -0.0 if self.reserved == "nothing" else np.nan, result)


FORMATS = [
    Format(np.float16, 5, 10, 15, "top exponent"),
    Format(ml_dtypes.bfloat16, 8, 7, 127, "top exponent"),
    Format(ml_dtypes.float8_e4m3fn, 4, 3, 7, "all ones"),
    Format(ml_dtypes.float8_e4m3fnuz, 4, 3, 8, "minus zero"),
    Format(ml_dtypes.float8_e5m2, 5, 2, 15, "top exponent"),
    Format(ml_dtypes.float8_e5m2fnuz, 5, 2, 16, "minus zero"),
    Format(ml_dtypes.float4_e2m1fn, 2, 1, 1, "nothing"),
]
INTEGERS = [ml_dtypes.int2, ml_dtypes.uint2, ml_dtypes.int4, ml_dtypes.uint4, np.int8, np.uint8, np.int16, np.uint16]
E8M0 = ml_dtypes.float8_e8m0fnu
each_format = pytest.mark.parametrize("form", FORMATS, ids=lambda form: form.dtype.__name__)


def number_of(dtype):
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


def cast(x, dtype, **rest):
    return run("Cast", x, to=number_of(dtype), **rest)


def strings(*texts):
    return np.array(texts, object)


def with_neighbours(x):
    return np.concatenate([x, np.nextafter(x, np.inf), np.nextafter(x, -np.inf)])


def assert_identical(got, want):
    np.testing.assert_array_equal(got, want)
    np.testing.assert_array_equal(np.signbit(got[want == 0]), np.signbit(want[want == 0]))


def round_integer(value, digits):
    unit = 1 << max(abs(value).bit_length() - digits, 0)
    return round(Fraction(value, unit)) * unit


@each_format
def test_every_pattern_widens_to_its_value(form):
    assert_identical(cast(form.patterns(), np.float64), form.values())
    assert_identical(cast(form.patterns(), np.float32).astype(np.float64), form.values())
    assert_same(cast(form.patterns(), np.bool_), form.values() != 0)


@each_format
@pytest.mark.parametrize("saturate", [0, 1])
def test_every_value_and_midpoint_and_their_neighbours_round_once(form, saturate):
    ladder = form.ladder()
    x = with_neighbours(np.concatenate([ladder, (ladder[:-1] + ladder[1:]) / 2, [1e-300, 1e300, np.inf, np.nan]]))
    x = np.concatenate([x, -x])
    assert_identical(form.decode(cast(x, form.dtype, saturate=saturate)), form.nearest(x, saturate))


@each_format
def test_every_pattern_goes_to_every_other_format(form):
    for target in FORMATS:
        got = target.decode(cast(form.patterns(), target.dtype, saturate=0))
        assert_identical(got, target.nearest(form.values(), saturate=False))


@each_format
def test_every_pattern_survives_text(form):
    patterns = form.patterns()
    assert_identical(form.decode(cast(cast(patterns, object), form.dtype, saturate=0)), form.values())


@pytest.mark.parametrize("dtype", INTEGERS)
def test_every_small_integer_in_both_directions(dtype):
    limits = ml_dtypes.iinfo(dtype)
    values = np.arange(limits.min, limits.max + 1)
    patterns = values.astype(dtype)
    assert_same(cast(patterns, np.int64), values)
    assert_same(cast(patterns, np.float64), values.astype(np.float64))
    for form in FORMATS:
        assert_identical(form.decode(cast(patterns, form.dtype)), form.nearest(values.astype(np.float64), True))
    for turns in (0, 1, -3, 2**40):
        assert_same(cast(values + turns * len(values), dtype).astype(np.int64), values)

    x = with_neighbours(np.concatenate([values, values + 0.5]))
    x = x[(x >= limits.min) & (x <= limits.max)]
    got, notes = run_with_notes("Cast", x, to=number_of(dtype))
    assert_same(got.astype(np.float64), np.rint(x) if limits.bits < 8 else np.trunc(x))
    assert not notes


def test_every_power_of_two_and_midpoint_of_e8m0():
    powers = np.ldexp(1.0, np.arange(-127, 128))
    assert_same(cast(np.arange(256, dtype=np.uint8).view(E8M0), np.float64), np.append(powers, np.nan))
    x = with_neighbours(np.concatenate([powers, 1.5 * powers, [5e-324, 1e300]]))
    outside = (x < powers[0]) | (x > powers[-1])
    codes = {
        "up": np.searchsorted(powers, x, "left"),
        "down": np.searchsorted(powers, x, "right") - 1,
        "nearest": np.searchsorted(1.5 * powers, x, "right"),
    }
    for mode, code in codes.items():
        np.testing.assert_array_equal(cast(x, E8M0, round_mode=mode).view(np.uint8), np.clip(code, 0, 254))
        got = cast(x, E8M0, round_mode=mode, saturate=0).view(np.uint8)
        np.testing.assert_array_equal(got, np.where(outside, 255, code))
    assert cast(np.array([np.inf, np.nan]), E8M0).view(np.uint8).tolist() == [254, 255]


@pytest.mark.parametrize(("dtype", "digits"), [(ml_dtypes.bfloat16, 8), (np.float32, 24), (np.float64, 53)])
@pytest.mark.parametrize("source", [np.int64, np.uint64])
def test_wide_integers_round_once(dtype, digits, source):
    limits = np.iinfo(source)
    midpoints = [(1 << top) + (odd << (top - digits)) for top in range(digits, 64) for odd in (1, 3)]
    values = [sign * (point + step) for point in midpoints for step in (-1, 0, 1) for sign in (1, -1)]
    values = [value for value in values if limits.min <= value <= limits.max] + [limits.min, limits.max]
    got = cast(np.array(values, source), dtype).astype(np.float64)
    assert [int(value) for value in got] == [round_integer(value, digits) for value in values]


def test_wide_integers_round_once_to_e8m0():
    x = np.array([2**60, 2**60 + 1, 3 * 2**59 - 1, 3 * 2**59, 2**61 - 1, 1, 3], np.int64)
    exponents = {
        "up": [60, 61, 61, 61, 61, 0, 2],
        "down": [60, 60, 60, 60, 60, 0, 1],
        "nearest": [60, 60, 60, 61, 61, 0, 2],
    }
    for mode, want in exponents.items():
        assert (cast(x, E8M0, round_mode=mode).view(np.uint8) - 127).tolist() == want


def test_infinity_saturates_in_types_with_one_zero_from_version_24():
    x = np.float32([np.inf, -np.inf, 1e9])
    assert_same(cast(x, ml_dtypes.float8_e4m3fnuz, opset=23).astype(np.float32), np.float32([np.nan, np.nan, 240]))
    assert_same(cast(x, ml_dtypes.float8_e4m3fnuz, opset=24).astype(np.float32), np.float32([240, -240, 240]))


@pytest.mark.parametrize(
    ("x", "dtype", "message"),
    [
        (np.float32([300]), np.uint8, "wraps"),
        (np.float32([np.nan]), np.int32, "NaN becomes 0"),
        (np.float64([2.0**63]), np.int64, "wraps"),
        (np.float32([np.nan]), ml_dtypes.float4_e2m1fn, "minus zero"),
        (np.float32([-2]), E8M0, "magnitude"),
        (strings("256"), np.uint8, "wraps"),
        (strings("18446744073709551616"), np.uint64, "wraps"),
        (strings("2.7"), np.int32, "truncation"),
    ],
)
def test_what_onnx_leaves_open_is_noted(x, dtype, message):
    assert message in run_with_notes("Cast", x, to=number_of(dtype))[1][0][2]


def test_text():
    assert cast(np.float32([0.1, 1e10, -np.inf, np.nan]), object).tolist() == ["0.1", "10000000000", "-INF", "NaN"]
    assert_same(
        cast(strings("1E8", "+inf", "-INF", "nan", " 2.5\r\n"), np.float32),
        np.float32([1e8, np.inf, -np.inf, np.nan, 2.5]),
    )
    exact, notes = run_with_notes("Cast", strings(" 9007199254740993 ", "-9223372036854775808"), to=number_of(np.int64))
    assert (exact.tolist(), notes) == ([2**53 + 1, -(2**63)], [])
    # Just past a midpoint of float16, by less than a double can tell.
    assert cast(strings("1.00048828125", "1.000488281250000000000000001"), np.float16).tolist() == [1, 1 + 2**-10]
    for text in ("", "Hello", "1,5"):
        with pytest.raises(AssayError, match="not a number"):
            cast(strings(text), np.float32)


def test_common_types_agree_with_onnxruntime():
    types = [np.bool_, np.uint8, np.int32, np.uint64, np.float16, np.float32, np.float64]
    x = np.random.default_rng(0).integers(0, 800, (2, 9)) / 8
    for source in types:
        for target in types:
            assert_matches_onnxruntime("Cast", x.astype(source), to=number_of(target), rtol=0, atol=0)


def test_cast_like_and_the_first_version():
    x, like = np.float32([1000, -0.3]), np.zeros(0, ml_dtypes.float8_e4m3fn)
    for saturate in (0, 1):
        want = np.float32([448 if saturate else np.nan, -0.3125]).astype(like.dtype)
        assert_same(run("CastLike", x, like, saturate=saturate), want)
        assert_same(run_function_body("CastLike", x, like, saturate=saturate), want)
    assert_same(run("Cast", x, to="INT32", opset=1), np.int32([1000, 0]))


def test_bit_cast_keeps_every_bit():
    for form in FORMATS[:-1]:
        codes = np.arange(2 * form.sign).astype(f"u{np.dtype(form.dtype).itemsize}")
        assert run("BitCast", codes, to=number_of(form.dtype)).tobytes() == codes.tobytes()
    nibbles = run("BitCast", np.float32([1, -6]).astype(ml_dtypes.float4_e2m1fn), to=number_of(ml_dtypes.int4))
    assert nibbles.astype(np.int8).tolist() == [2, -1]
    assert_same(run("BitCast", np.complex64(1 + 2j), to=number_of(np.uint64)), np.uint64(0x40000000_3F800000))
    truth, notes = run_with_notes("BitCast", np.uint8([0, 1, 2]), to=number_of(np.bool_))
    assert (truth.view(np.uint8).tolist(), len(notes)) == ([0, 1, 1], 1)
    with pytest.raises(AssayError, match="bits"):
        run("BitCast", np.int8([1]), to=number_of(ml_dtypes.int4))
