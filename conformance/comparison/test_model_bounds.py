import numpy as np
import pytest
from golden_command import contents, save_model
from harness import assay, cases_in, parse, write_case

import onnx_assay

X = np.random.default_rng(0).normal(size=(16, 64)).astype(np.float32)


def fault(source, feeds, change, accumulator="float32"):
    """Holds our own outputs, as `change` alters them, to the model's bounds."""
    model = parse(source, header=', "ai.onnx.ml": 1').SerializeToString()
    outputs = [value.copy() for value in onnx_assay.Model(model).run(feeds)[0]]
    return onnx_assay.check_against_bounds(model, feeds, change(*outputs), accumulator)


def test_what_is_open_does_not_lift_the_demand_on_other_outputs():
    source = """g (float[16,64] x) => (float[16,64] noisy, float[16,64] y) {
      noise = RandomNormalLike(x)
      noisy = Add(x, noise)
      y = Exp(x)
    }"""
    assert fault(source, {"x": X}, lambda noisy, y: [noisy + 1, y]) is None
    assert "'y'" in fault(source, {"x": X}, lambda noisy, y: [noisy, y + 1])


def test_what_is_open_in_a_body_lifts_the_demand_on_its_node():
    source = """g (float[16,64] x, bool c) => (float[16,64] noise, float[16,64] y) {
      noise = If(c) <then_branch = t () => (float[16,64] a) { a = RandomNormalLike(x) },
                     else_branch = e () => (float[16,64] b) { b = Neg(x) }>
      y = Exp(x)
    }"""
    feeds = {"x": X, "c": np.array(True)}
    assert fault(source, feeds, lambda noise, y: [noise + 1, y]) is None
    assert "'y'" in fault(source, feeds, lambda noise, y: [noise, y + 1])


def test_a_tie_among_indices_leaves_the_maxima_demanded():
    source = """g (float[1,1,4] x) => (float[1,1,2] y, int64[1,1,2] where) {
      pooled, where = MaxPool<kernel_shape = [2], strides = [2]>(x)
      y = Exp(pooled)
    }"""
    feeds = {"x": np.float32([[[1, 1, 2, 3]]])}
    assert fault(source, feeds, lambda y, where: [y, np.int64([[[1, 3]]])]) is None
    assert "'where'" in fault(source, feeds, lambda y, where: [y, np.int64([[[0, 2]]])])
    assert "'y'" in fault(source, feeds, lambda y, where: [y + 1, where])


def test_a_cast_to_float32_does_not_widen_the_bound_of_a_float16_model():
    source = """g (float16[16,64] x) => (float[16,64] y) {
      a = Sigmoid(x)
      b = Sqrt(a)
      c = Exp(b)
      y = Cast<to = 1>(c)
    }"""
    feeds = {"x": X.astype(np.float16)}
    unrounded = np.exp(np.sqrt(1 / (1 + np.exp(-feeds["x"].astype(np.float32)))))
    assert fault(source, feeds, lambda y: [unrounded]) is None
    assert fault(source, feeds, lambda y: [y * np.float32(1.01)])


def test_an_overflow_that_extra_precision_avoids_is_open():
    source = "g (float16[2] x) => (float16[2] y) { square = Mul(x, x) y = Sqrt(square) }"
    feeds = {"x": np.float16([300, 3])}
    assert fault(source, feeds, lambda y: [feeds["x"]]) is None
    assert fault(source, feeds, lambda y: [np.float16([300, 4])])


def test_a_computed_value_may_fall_to_either_side_of_a_quantization_step():
    source = """g (float[16,64] x) => (int8[16,64] q, float[16,64] y) <float s = {0.125}, int8 z = {0}> {
      a = Tanh(x)
      q = QuantizeLinear(a, s, z)
      y = DequantizeLinear(q, s, z)
    }"""
    first = np.arange(X.size).reshape(X.shape) == 0
    assert fault(source, {"x": X}, lambda q, y: [q + first, y + first * np.float32(0.125)]) is None
    assert fault(source, {"x": X}, lambda q, y: [q + first + first, y])
    assert fault(source, {"x": X}, lambda q, y: [q, y + first * np.float32(0.25)])


def test_a_code_on_the_other_side_of_a_step_may_spread():
    source = """g (float[16,64] x) => (float[16,64] y) <float s = {0.01}, int8 z = {0}> {
      a = Tanh(x)
      q = QuantizeLinear(a, s, z)
      d = DequantizeLinear(q, s, z)
      y = Exp(d)
    }"""
    assert fault(source, {"x": X}, lambda y: [np.where(X > 2, y * np.exp(np.float32(0.01)), y)]) is None
    assert fault(source, {"x": X}, lambda y: [y * np.float32(1.05)])


# The sum in float32 keeps only a few digits of x, and a backend that computes in double keeps them all.
LOSSY = "<float big = {1000}> { sum = Add(x, big) rest = Sub(sum, big)"


def test_an_optional_has_the_drift_of_its_content():
    source = f"g (float[16,64] x) => (optional(float[16,64]) y) {LOSSY} y = Optional(rest) }}"
    assert fault(source, {"x": X}, lambda y: [X]) is None
    assert fault(source, {"x": X}, lambda y: [X + 1])


def test_maps_have_the_drift_of_their_values():
    zip_map = "ai.onnx.ml.ZipMap<classlabels_int64s = [0, 1]>"
    source = f"g (float[1,2] x) => (seq(map(int64, float)) y) {LOSSY} y = {zip_map}(rest) }}"
    x = X[:1, :2].copy()
    assert fault(source, {"x": x}, lambda y: [[dict(enumerate(x[0]))]]) is None
    assert fault(source, {"x": x}, lambda y: [[dict(enumerate(x[0] + 1))]])


def test_bounds_that_take_forever_cost_their_case_alone(tmp_path):
    source = """g (float x) => (float y) <bool go = {1}> {
      y = Loop(, go, x) <body = b (int64 i, bool on, float v) => (bool again, float w) {
        again = Identity(on) w = Neg(v)
      }>
    }"""
    write_case(tmp_path / "endless", parse(source), [np.float32(1)], [np.float32(1)], compare="bound")
    assay("test", tmp_path / "endless", "--timeout", 0.05, "--out", tmp_path / "out", status=1)
    assert "cannot derive bounds" in cases_in(tmp_path / "out")["endless"]["message"]


def verdict(source, feeds, *outputs, **options):
    model = parse(source, header=', "ai.onnx.ml": 1').SerializeToString()
    return onnx_assay.check_against_bounds(model, feeds, list(outputs), **{"strict": True, **options})


def sum_in_order(terms, dtype=np.float32):
    return np.cumsum(terms, axis=-1, dtype=dtype)[..., -1]


@pytest.mark.parametrize("order", ["forward", "backward", "sorted"])
@pytest.mark.parametrize("inputs", ["random", "constant", "padded"])
def test_any_order_of_summation_passes(order, inputs):
    source = "g (float[8,2048] x, float[2048,8] w) => (float[8,8] y) { p = MatMul(x, w) y = Neg(p) }"
    x, w = np.random.default_rng(1).normal(size=(2, 8, 2048)).astype(np.float32)
    if inputs != "random":
        x, w = np.full_like(x, 0.1) * (np.arange(2048) < (2048 if inputs == "constant" else 700)), np.full_like(w, 0.7)
    terms = x[:, None, :] * w
    terms = {"forward": terms, "backward": terms[..., ::-1], "sorted": np.sort(terms)}[order]
    feeds = {"x": x, "w": w.T.copy()}
    assert verdict(source, feeds, -sum_in_order(terms)) is None
    assert verdict(source, feeds, -sum_in_order(terms) * np.float32(1.002))


def test_a_16_bit_accumulator_passes_where_it_is_declared():
    source = "g (float16[16,64] x) => (float16[16,16] y) { t = Transpose(x) p = MatMul(x, t) y = Neg(p) }"
    x = X.astype(np.float16)
    y = -sum_in_order(x[:, None, :] * x, np.float16)
    assert verdict(source, {"x": x}, y, accumulator="float16") is None
    assert verdict(source, {"x": x}, y)


def test_a_value_just_below_a_kink_may_come_out_above_it():
    source = (
        "g (float16[256,256] x, float16[256,256] b) => (float16[256,256] y) { p = Mul(x, x) d = Sub(p, b) y = Relu(d) }"
    )
    x = np.random.default_rng(2).uniform(1, 2, (256, 256)).astype(np.float16)
    b = x * x
    wide = np.maximum(x.astype(np.float32) ** 2 - b, 0).astype(np.float16)
    for y in (wide, np.zeros_like(x)):
        assert "unjudged" in verdict(source, {"x": x, "b": b}, y)
    b[0, 0] -= 1
    wide[0, 0] = 1
    for y in (wide, np.floor(wide)):
        assert verdict(source, {"x": x, "b": b}, y) is None


def test_a_loop_whose_roundings_all_go_one_way():
    source = """g (float[4] x) => (float[4] y) <int64 n = {2000}, float tiny = {2e-8}> {
      y = Loop(n, , x) <body = b (int64 i, bool on, float[4] v) => (bool again, float[4] w) {
        again = Identity(on) w = Add(v, tiny)
      }>
    }"""
    x = np.ones(4, np.float32)
    assert verdict(source, {"x": x}, x) is None
    assert verdict(source, {"x": x}, x + np.float32(4e-5)) is None
    assert verdict(source, {"x": x}, x + np.float32(1e-3))


def test_a_branch_that_rounding_decides_frees_only_what_it_changes():
    source = """g (float[16,64] x, float a) => (float[16,64] y, float[16,64] z) <float three = {3}> {
      third = Div(a, three) back = Mul(third, three) same = Less(back, a)
      y = If(same) <then_branch = t () => (float[16,64] p) { p = Neg(x) },
                    else_branch = e () => (float[16,64] q) { q = Identity(x) }>
      z = Exp(x)
    }"""
    feeds = {"x": X, "a": np.float32(0.7)}
    assert verdict(source, feeds, X, np.exp(X)) is None
    assert verdict(source, feeds, -X, np.exp(X)) is None
    assert verdict(source, feeds, X, np.exp(X) * np.float32(1.001))


def test_sizes_that_are_worked_out_in_floating_point_stay_exact():
    source = """g (float[16,64] x) => (float[8,32] y) <float two = {2}, int64[2] zero = {0, 0}> {
      s = Shape(x) f = Cast<to = 1>(s) h = Div(f, two) w = Floor(h) ends = Cast<to = 7>(w)
      part = Slice(x, zero, ends) y = Exp(part)
    }"""
    assert verdict(source, {"x": X}, np.exp(X[:8, :32])) is None
    assert "shape" in verdict(source, {"x": X}, np.exp(X[:7, :32]))


def test_a_mask_stops_what_is_open():
    source = """g (float[16,64] x, float[64] keep) => (float[16,64] y) {
      noise = RandomNormalLike(x) masked = Mul(noise, keep) y = Add(x, masked)
    }"""
    feeds = {"x": X, "keep": np.float32(np.arange(64) < 8)}
    assert verdict(source, feeds, X + feeds["keep"]) is None
    assert verdict(source, feeds, X + np.roll(feeds["keep"], 1))


def test_nothing_demanded_is_no_pass():
    source = "g (float[16,64] x) => (float[16,64] y) { noise = RandomNormalLike(x) y = Add(x, noise) }"
    assert "unjudged" in verdict(source, {"x": X}, X)
    with pytest.warns(onnx_assay.UnjudgedWarning):
        assert verdict(source, {"x": X}, X, strict=False) is None


def test_zeros_that_an_overflow_leaves_earn_no_pass():
    source = """g (float16[2,64] x) => (float16[2,1] y) <int64[1] axes = {1}> {
      square = Mul(x, x) total = ReduceL1(square) root = Sqrt(total)
      sizes = Abs(x) scaled = Div(sizes, root) y = ReduceMax(scaled, axes)
    }"""
    x = (X[:2] * 300).astype(np.float16)
    wide = np.abs(x).max(1, keepdims=True) / np.linalg.norm(x.astype(np.float64))
    assert verdict(source, {"x": x}, wide.astype(np.float16)) is None
    assert "unjudged" in verdict(source, {"x": x}, np.zeros((2, 1), np.float16))


def test_the_bounds_have_the_same_bits_everywhere(tmp_path):
    source = """g (float[64,512] x, float[512,512] w) => (int8[64,512] q, float[64,512] y)
    <float s = {0.5}, int8 z = {0}> {
      p = MatMul(x, w) y = Relu(p) q = QuantizeLinear(p, s, z)
    }"""
    model = save_model(tmp_path / "m.onnx", source)
    made = []
    for isa in onnx_assay.instruction_sets():
        assay("golden", model, "--threads", len(made) + 1, "--out", tmp_path / isa, env={"ASSAY_ISA": isa})
        made.append(contents(tmp_path / isa))
    assert all(files == made[0] for files in made)


def test_draws_that_are_outputs_are_judged_by_their_distribution():
    source = "g (float[16,64] x) => (float[16,64] y, float[16,64] noise) { y = Exp(x) noise = RandomNormalLike(y) }"
    assert verdict(source, {"x": X}, np.exp(X), X) is None
    for lazy in (0 * X, np.nan * X, 2 * X):
        assert "'noise'" in verdict(source, {"x": X}, np.exp(X), lazy)


def test_a_step_may_see_a_16_bit_value_that_was_never_rounded():
    source = """g (float[64] x, float16[64] k) => (bool[64] y) {
      r = Reciprocal(x)
      one = Mul(r, x)
      half = Cast<to = 10>(one)
      y = Equal(half, k)
    }"""
    feeds = {"x": np.arange(33, 97, dtype=np.float32), "k": np.float16([1] * 63 + [1.01])}
    unrounded = np.float32(1) / feeds["x"] * feeds["x"] == feeds["k"]
    assert not unrounded[:63].all()
    assert fault(source, feeds, lambda y: [unrounded]) is None
    assert fault(source, feeds, lambda y: [np.ones_like(y)])


def test_a_value_within_its_error_of_zero_may_be_zero():
    source = """g (float[2] x, float[2] k) => (bool[2] y) {
      e = Exp(x)
      d = Sub(e, k)
      y = Cast<to = 9>(d)
    }"""
    # The first k is one float32 above e, which a backend's Exp may well give.
    feeds = {"x": np.float32([1, 1]), "k": np.float32([np.nextafter(np.float32(np.e), np.float32(3)), 2.7])}
    assert fault(source, feeds, lambda y: [np.array([False, True])]) is None
    assert fault(source, feeds, lambda y: [np.array([True, False])])


def test_two_readers_may_see_a_16_bit_value_rounded_and_unrounded():
    source = """g (float16[16,64] a, float16[16,64] b) => (float16[16,64] y) {
      sum = Add(a, b) there = Transpose(sum) back = Transpose(there) y = Sub(back, sum)
    }"""
    a, b = X.astype(np.float16), X[::-1].astype(np.float16) / 3
    wide = a.astype(np.float32) + b
    assert verdict(source, {"a": a, "b": b}, (wide.astype(np.float16) - wide).astype(np.float16)) is None
    assert verdict(source, {"a": a, "b": b}, a / 8)


def test_a_16_bit_normalization_may_be_folded_into_the_weights():
    source = """g (float16[1,64,4] x, float16[64,1,1] w, float16[64] gain, float16[64] mean, float16[64] variance)
    => (float16[1,64,4] y) { c = Conv<group = 64>(x, w) y = BatchNormalization(c, gain, gain, mean, variance) }"""
    mean, gain = (40 + X[0]).astype(np.float16), X[1].astype(np.float16)
    x = (mean[:, None] + X[2:6].T)[None].astype(np.float16)
    feeds = {"x": x, "w": np.ones((64, 1, 1), np.float16), "gain": gain, "mean": mean, "variance": mean / 20}
    slope = gain / np.sqrt(feeds["variance"].astype(np.float32) + 1e-5)
    weight, bias = (values.astype(np.float16).astype(np.float32)[:, None] for values in (slope, gain - mean * slope))
    assert verdict(source, feeds, (x * weight + bias).astype(np.float16)) is None
    assert verdict(source, feeds, (x * weight * 1.01 + bias).astype(np.float16))


def test_a_value_that_saturates_early_may_equal_its_limit():
    source = "g (float[64] x) => (bool[64] y, float[64] t) <float one = {1}> { t = Tanh(x) y = Equal(t, one) }"
    # From 7.6 on, tanh lies within 8 ULP of 1.
    x = np.linspace(7.6, 8.6, 64, dtype=np.float32)
    x[0] = 5
    assert verdict(source, {"x": x}, x > 7, np.tanh(x)) is None
    assert "differ" in verdict(source, {"x": x}, x > 0, np.tanh(x))


def test_values_within_their_errors_of_each_other_may_be_equal():
    source = "g (float[16,64] x, float[16,64] k) => (bool[16,64] y) { e = Exp(x) y = Equal(e, k) }"
    k = np.exp(X.astype(np.float64)).astype(np.float32)
    k = np.nextafter(k, np.float32(np.inf))
    k[0] *= np.float32(1.0001)
    equal = np.broadcast_to(np.arange(16)[:, None] > 0, X.shape)
    assert verdict(source, {"x": X, "k": k}, equal.copy()) is None
    assert verdict(source, {"x": X, "k": k}, np.ones_like(equal))


def test_any_of_many_values_that_nearly_tie_may_win():
    source = "g (float[4,33] x) => (float[4,33] y, float[4,33] t) { t = Tanh(x) y = Hardmax(t) }"
    x = np.random.default_rng(3).uniform(10, 20, (4, 33)).astype(np.float32)
    x[:, 32] = 1
    for first in range(0, 32, 4):
        assert verdict(source, {"x": x}, np.eye(33, dtype=np.float32)[first : first + 4], np.tanh(x)) is None
    assert "'y'" in verdict(source, {"x": x}, np.eye(33, dtype=np.float32)[29:], np.tanh(x))


@pytest.mark.parametrize(
    ("kind", "step", "other"),
    [("float", "Hardmax(z)", np.float32(0)), ("int32", "Cast<to = 6>(z)", np.int32(-(2**31)))],
)
def test_an_open_nan_frees_what_a_step_makes_of_it(kind, step, other):
    source = f"""g (float[2,1] x) => ({kind}[2,1] y) <float zero = {{0}}> {{
      s = Sign(x) z = Mul(s, zero) y = {step}
    }}"""
    feeds = {"x": np.float32([[np.nan], [2]])}
    assert fault(source, feeds, lambda y: [np.where([[True], [False]], other, y)]) is None
    assert fault(source, feeds, lambda y: [np.full_like(y, other)])


@pytest.mark.parametrize(
    ("steps", "overflowed"),
    [
        ("r = ReduceLogSum<axes = [1]>(x) y = Div(r, k)", 2**31 // 5000),
        ("r = ReduceL2<axes = [1]>(x) y = Min(r, k)", -(2**31)),
    ],
)
def test_an_integer_overflow_frees_what_it_reaches(steps, overflowed):
    model = parse(f"g (int32[2,2] x) => (int32[2,1] y) <int32 k = {{-5000}}> {{ {steps} }}")
    model.opset_import[0].version = 13
    model, feeds = model.SerializeToString(), {"x": np.int32([[2**30 + 1, 2**30 + 1], [3, 4]])}
    plain = 0 if "Div" in steps else -5000
    assert onnx_assay.check_against_bounds(model, feeds, [np.int32([[overflowed], [plain]])]) is None
    assert onnx_assay.check_against_bounds(model, feeds, [np.int32([[plain], [overflowed]])])


def test_a_near_tie_frees_only_its_own_label():
    source = """g (float[3,2] x) => (string[3,1] y) {
      e = Exp(x) best = ArgMax<axis = 1>(e)
      y = ai.onnx.ml.CategoryMapper<cats_int64s = [0, 1], cats_strings = ["a", "b"]>(best)
    }"""
    feeds = {"x": np.float32([[0, 1], [1, 0], [0.1, 0.10000001]])}
    for labels, passes in (("baa", True), ("bab", True), ("aab", False)):
        assert (verdict(source, feeds, np.array(list(labels), object)[:, None]) is None) == passes


@pytest.mark.parametrize("first", ["", "e = Neg(x)"])
def test_a_classifiers_tie_frees_only_its_own_label(first):
    source = f"""g (float[3,2] x) => (string[3] y) {{ {first}
      y, scores = ai.onnx.ml.LinearClassifier<coefficients = [1.0, 0.0, 0.0, 1.0], intercepts = [0.0, 0.0],
                                              classlabels_strings = ["a", "b"]>({"e" if first else "x"})
    }}"""
    feeds = {"x": np.float32([[0, 1], [1, 0], [2, 2]]) * (-1 if first else 1)}
    for labels, passes in (("baa", True), ("bab", True), ("aab", False)):
        assert (verdict(source, feeds, np.array(list(labels), object)) is None) == passes


def test_a_spelled_out_variance_may_be_fused_into_the_mean_of_squares():
    source = """g (float[16,64] x) => (float[16,64] y) <int64[1] axes = {-1}, float two = {2}, float tiny = {1e-5}> {
      m = ReduceMean(x, axes) d = Sub(x, m) squares = Pow(d, two) v = ReduceMean(squares, axes)
      w = Add(v, tiny) r = Sqrt(w) y = Div(d, r)
    }"""
    for shift, caught in ((100, 1.1), (0, 1.00001)):
        x = X + np.float32(shift)
        mean, of_squares = (sum_in_order(terms)[:, None] / np.float32(64) for terms in (x, x * x))
        y = (x - mean) / np.sqrt(of_squares - mean * mean + np.float32(1e-5))
        assert verdict(source, {"x": x}, y) is None
        assert verdict(source, {"x": x}, y * np.float32(caught))


@pytest.mark.parametrize("length", [12, 31, 100])
def test_a_transform_may_round_its_angles_before_it_reduces_them(length):
    source = f"g (float[16,{length},1] x) => (float[16,{length},2] y) {{ d = DFT(x) y = Neg(d) }}"
    x = np.resize(X, (16, length, 1))
    k = np.arange(length, dtype=np.float32)
    angles = np.float32(2 * np.pi) * k[:, None] * k / np.float32(length)
    y = np.concatenate([-np.cos(angles) @ x, np.sin(angles) @ x], -1)
    assert verdict(source, {"x": x}, y) is None
    assert verdict(source, {"x": x}, y * np.float32(1.0005))


def test_dropout_of_a_computed_value_is_judged_by_its_mask_and_ratio():
    source = """g (float[16,64] x, float[64,64] w) => (float[16,64] y, bool[16,64] mask)
    <float ratio = {0.25}, bool training = {1}> { p = MatMul(x, w) y, mask = Dropout(p, ratio, training) }"""
    random = np.random.default_rng(4)
    feeds = {"x": X, "w": random.normal(size=(64, 64)).astype(np.float32)}
    mask = random.uniform(size=X.shape) > 0.25
    y = sum_in_order(X[:, None, :] * feeds["w"].T) * mask / np.float32(0.75)
    assert verdict(source, feeds, y, mask) is None
    for lazy in ([np.nan * y, mask], [0 * y, mask & False], [y * np.float32(1.001), mask], [y, ~mask]):
        assert "'y'" in verdict(source, feeds, *lazy)


def test_draws_from_computed_probabilities_are_judged():
    source = "g (float[16,64] x) => (float[16,64] y) { p = Sigmoid(x) y = Bernoulli(p) }"
    y = np.float32(np.random.default_rng(5).uniform(size=X.shape) < 1 / (1 + np.exp(-X)))
    assert verdict(source, {"x": X}, y) is None
    for lazy in (0 * y, np.nan * y, 1 - y):
        assert "'y'" in verdict(source, {"x": X}, lazy)


def test_dropout_of_an_open_value_is_unjudged():
    source = """g (float[16,64] x) => (float[16,64] y) <float ratio = {0.25}, bool training = {1}> {
      r = RandomNormalLike(x) y = Dropout(r, ratio, training)
    }"""
    assert "unjudged" in verdict(source, {"x": X}, X)


def test_a_step_may_see_a_16_bit_value_that_was_too_large_to_store():
    source = """g (float16[3] a, float16[3] b) => (bool[3] y) { p = Exp(a) q = Exp(b) y = Less(p, q) }"""
    feeds = {"a": np.float16([12, 14, 1]), "b": np.float16([13, 13, 2])}
    assert verdict(source, feeds, np.array([True, False, True])) is None
    assert verdict(source, feeds, np.array([False, False, True])) is None
    assert verdict(source, feeds, np.array([True, True, True]))


def test_a_large_model_with_coarse_errors_does_not_lose_a_row():
    source = """g (float[64,128] x, float[128,128] w, float[9000000] big) => (float[64,128] y, float[1] top)
    <float shift = {1e6}> { sum = Add(x, shift) rest = Sub(sum, shift) y = MatMul(rest, w) top = ReduceMax(big) }"""
    random = np.random.default_rng(6)
    x, w = (random.normal(size=(rows, 128)).astype(np.float32) for rows in (64, 128))
    feeds = {"x": x, "w": w, "big": np.ones(9_000_000, np.float32)}
    y = (x + np.float32(1e6) - np.float32(1e6)) @ w
    assert verdict(source, feeds, y, np.float32([1])) is None
    y[3] /= 3
    assert "'y'" in verdict(source, feeds, y, np.float32([1]))


def test_a_functions_tail_may_be_exactly_zero():
    source = "g (float[2] x) => (float[2] y) { s = Sigmoid(x) y = Div(s, s) }"
    feeds = {"x": np.float32([-22, -5])}
    assert verdict(source, feeds, np.float32([np.nan, 1])) is None
    assert "'y'" in verdict(source, feeds, np.float32([1, np.nan]))


def test_a_node_without_outputs_changes_no_bound():
    source = "g (float[16,64] x) => (float[16,64] y) { = Tanh(x) a = Exp(x) y = Neg(a) }"
    assert fault(source, {"x": X}, lambda y: [y]) is None
    assert fault(source, {"x": X}, lambda y: [y * np.float32(1.001)])
