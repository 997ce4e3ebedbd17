import gmpy2
import numpy as np
import pytest
from one_node import assert_same, bound_fault, run

INF, NAN = np.inf, np.nan


def exact(lane):
    with gmpy2.context(precision=300):
        return [float(gmpy2.log(sum(map(gmpy2.exp, lane[: i + 1].tolist())))) for i in range(len(lane))]


@pytest.mark.parametrize("axis", [0, 1, -1])
@pytest.mark.parametrize("reach", [3, 2000])
def test_it_agrees_with_mpfr(axis, reach):
    x = np.random.default_rng(0).uniform(-reach, reach, (3, 4, 20))
    assert_same(run("LogCumSumExp", x, axis=axis, opset=29), np.apply_along_axis(exact, axis, x), 1e-15, 1e-15)


def test_a_tiny_term_counts_beside_zero():
    x = np.float64([0, -50, -60])
    assert_same(run("LogCumSumExp", x, opset=29), exact(x), rtol=1e-15)


def test_special_values_follow_the_text():
    x = np.float32([[-INF, -INF, 2, -INF], [1, INF, INF, -INF], [INF, NAN, INF, 1], [NAN, 1, -INF, INF]])
    want = np.float32([[-INF, -INF, 2, 2], [1, INF, INF, INF], [INF, NAN, NAN, NAN], [NAN] * 4])
    assert_same(run("LogCumSumExp", x, axis=1, opset=29), want)
    assert bound_fault(np.where(np.isinf(want), NAN, want), "LogCumSumExp", x, axis=1, opset=29)
    assert run("LogCumSumExp", x[:0], opset=29).shape == (0, 4)


@pytest.mark.parametrize(("low", "high"), [(-4, 4), (90, 100), (-3000, 3000), (7, 7)])
def test_the_bound_admits_float32_steps_but_not_float16_ones(low, high):
    x = np.random.default_rng(1).uniform(low, high, (300, 8)).astype(np.float32)
    assert bound_fault(np.logaddexp.accumulate(x), "LogCumSumExp", x, opset=29) is None
    coarse = np.logaddexp.accumulate(x.astype(np.float16)).astype(np.float32)
    assert bound_fault(coarse, "LogCumSumExp", x, opset=29)


def test_the_bound_demands_a_stable_method():
    x = np.float32([-200, 0, 1])
    with np.errstate(divide="ignore"):
        assert bound_fault(np.log(np.cumsum(np.exp(x - 1))) + 1, "LogCumSumExp", x, opset=29)
