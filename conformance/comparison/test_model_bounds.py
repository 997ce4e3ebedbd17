import numpy as np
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
