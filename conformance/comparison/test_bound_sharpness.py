import importlib

import ml_dtypes
import numpy as np
import pytest
from harness import ROOT
from one_node import bound_fault, run_function_body


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_honest_kernels_pass_and_seeded_faults_do_not(dtype, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    benchmark = importlib.import_module("bound_sharpness")
    tallies = [benchmark.measure(kind, dtype, 8) for kind in benchmark.KINDS]
    assert sum(tally["alarms"] for tally in tallies) == 0
    assert sum(tally["caught"] for tally in tallies) >= 0.95 * 8 * len(tallies)


@pytest.mark.parametrize(("op", "inputs"), [("Identity", [2]), ("Floor", [2.5]), ("Add", [1, 1]), ("Mul", [4, 0.5])])
@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.float16, ml_dtypes.bfloat16])
def test_the_value_just_below_a_power_of_two_is_not_that_power(op, inputs, dtype):
    two, inputs = np.array([2], dtype), [np.array([x], dtype) for x in inputs]
    assert bound_fault(two, op, *inputs) is None
    assert bound_fault(np.nextafter(two, dtype(0)), op, *inputs)


def test_correct_rounding_is_not_taken_for_truncation():
    x, small = np.arange(1024, 2048).astype(np.float16), np.float16([0.45])
    assert bound_fault(x + small, "Add", x, small) is None


def test_a_wrong_epsilon_shows_within_the_rounding_of_float16():
    x, scale = np.random.default_rng(0).normal(0, 2, (64, 256)).astype(np.float16), np.ones(256, np.float16)
    wide = x.astype(float) - x.astype(float).mean(1, keepdims=True)
    normalized = lambda epsilon: (wide / np.sqrt(wide.var(1, keepdims=True) + epsilon)).astype(np.float16)  # noqa: E731
    assert bound_fault(normalized(1e-5), "LayerNormalization", x, scale) is None
    assert "scaled down" in bound_fault(normalized(1e-3), "LayerNormalization", x, scale)


@pytest.mark.parametrize("gain", [1 - 2e-4, 1 + 2e-4])
def test_rounding_that_leans_is_not_taken_for_a_wrong_epsilon(gain):
    random = np.random.default_rng(0)
    x = random.normal(size=(1, 8192))
    x, scale = (gain * x / np.sqrt((x * x).mean())).astype(np.float16), random.uniform(1, 2, 8192).astype(np.float16)
    assert bound_fault(run_function_body("RMSNormalization", x, scale), "RMSNormalization", x, scale) is None


def test_the_type_is_demanded_where_the_values_are_open():
    x = np.zeros(3, np.float32)
    assert bound_fault(np.float32([0.3, -1.2, 0.8]), "RandomNormalLike", x) is None
    assert bound_fault(x.astype(np.int32), "RandomNormalLike", x)
    data, axes = np.zeros((1, 2), np.float32), np.array([], np.int64)
    assert bound_fault(data.astype(np.int32), "Squeeze", data, axes)
