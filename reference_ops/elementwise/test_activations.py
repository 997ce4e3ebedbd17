"""What the activations mean; test_accuracy.py measures how closely they are computed."""

import numpy as np
import pytest
from one_node import assert_matches_onnxruntime, assert_same, run, run_function_body, run_with_notes

import onnx_assay

ATTRIBUTES = {
    "Relu": [],
    "Softplus": [],
    "Softsign": [],
    "Mish": [],
    "HardSwish": [],
    "Gelu": ["approximate"],
    "LeakyRelu": ["alpha"],
    "ThresholdedRelu": ["alpha"],
    "Elu": ["alpha"],
    "Celu": ["alpha"],
    "Swish": ["alpha"],
    "Selu": ["alpha", "gamma"],
    "HardSigmoid": ["alpha", "beta"],
    "Shrink": ["lambd", "bias"],
}


@pytest.mark.parametrize("op", ATTRIBUTES)
def test_matches_the_function_body_and_onnxruntime(op):
    rng = np.random.default_rng(len(op))
    for trial, shape in enumerate([(700,), (1,), (2, 0), (3, 5)]):
        x = np.asarray(rng.normal(0, 3, shape), np.float32)
        draws = {name: "tanh" if name == "approximate" else rng.uniform(0.1, 2) for name in ATTRIBUTES[op]}
        attributes = draws if trial > 0 else {}
        assert_same(run(op, x, **attributes), run_function_body(op, x, **attributes), rtol=1e-5, atol=2e-6)
        assert_matches_onnxruntime(op, x, opset=24 if op == "Swish" else 21, atol=2e-6, **attributes)


def test_clip():
    x = np.float32([-np.inf, -1, 0.5, 3, np.nan])
    one, two = np.float32([1, 2])
    assert_same(run("Clip", x, -two, two), np.float32([-2, -1, 0.5, 2, np.nan]))
    assert_same(run("Clip", x, two, one), np.float32([1, 1, 1, 1, np.nan]))
    assert_same(run("Clip", x, min=0.0, max=1.0, opset=6), np.float32([0, 0, 0.5, 1, np.nan]))
    assert_same(run("Clip", x[1:], max=1.0, opset=1), np.float32([-1, 0.5, 1, np.nan]))
    assert np.isnan(run("Clip", x, np.float32(np.nan))).all()
    assert_same(run("Clip", np.int64([0, 2**62 + 3]), None, np.int64(2**62 + 1)), np.int64([0, 2**62 + 1]))
    with pytest.raises(onnx_assay.InvalidError, match="scalar"):
        run("Clip", x, x)


def test_prelu_slopes_follow_channels_before_opset_7():
    x, slope = -np.ones((2, 3, 3)), np.array([1.0, 2, 3])
    assert_same(run("PRelu", x, slope, opset=6), x * slope[:, None])
    assert_same(run("PRelu", x, slope), x * slope)
    got, notes = run_with_notes("PRelu", x[..., :2], slope)
    assert_same(got, x[..., :2] * slope[:, None])
    assert notes[0][0] == "deviation"
    with pytest.raises(onnx_assay.InvalidError, match="does not broadcast"):
        run("PRelu", slope, x)


def test_shrink_on_integers_is_exact():
    assert_same(run("Shrink", np.int64([2**62 + 1, -(2**62) - 1, 0]), bias=2.0), np.int64([2**62 - 1, 1 - 2**62, 0]))
    assert_same(run("Shrink", np.int8([-4, -2, 1, 2, 4]), lambd=1.5, bias=1.5), np.int8([-2, 0, 0, 0, 2]))
    assert_same(run("Shrink", np.int8([0, 1, 2]), lambd=-1.5, bias=1.0), np.int8([1, 2, 1]))


def test_thresholds_are_strict_and_nan_falls_on_the_zero_side():
    x = np.float32([1, 1.5, np.nan])
    assert_same(run("ThresholdedRelu", x), np.float32([0, 1.5, 0]))
    assert_same(run("Shrink", x, lambd=1.0), np.float32([0, 1.5, 0]))


@pytest.mark.parametrize(
    ("op", "x", "want"),
    [
        ("Relu", np.nan, np.nan),
        ("Sign", np.nan, np.nan),
        ("Gelu", -np.inf, 0.0),
        ("Softsign", np.inf, 1.0),
        ("Clip", np.inf, np.finfo(np.float64).max),
    ],
)
def test_open_results_are_noted(op, x, want):
    got, notes = run_with_notes(op, np.array([x]))
    assert_same(got, [want])
    assert [kind for kind, _, _ in notes] == ["unspecified"]
    assert run_with_notes(op, np.array([2.0]))[1] == []
