import numpy as np
import pytest
from one_node import assert_same, bound_fault, run, run_onnxruntime

HIDDEN, WIDTH, STEPS = 6, 5, 4


def as_quantized(x):
    x = x.astype(np.float32)
    low = min(x.min(), np.float32(0))
    scale = (max(x.max(), np.float32(0)) - low) / np.float32(255)
    if scale == 0:
        return x
    zero = np.rint(-low / scale)
    return (np.clip(np.rint(x / scale) + zero, 0, 255) - zero).astype(np.float64) * scale


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def plain_lstm(inputs, reverse, quantized=as_quantized, zero_point_error=0):
    x, w, r, bias, _, initial_h, initial_c, peepholes, *parameters = inputs
    y, cells = np.zeros((STEPS, len(w), x.shape[1], HIDDEN)), []
    for d, backward in enumerate(reverse):
        w_d, r_d = (
            (codes[d].astype(np.float64) - zero[d] + zero_point_error) * scale[d]
            for codes, scale, zero in ((w, *parameters[:2]), (r, *parameters[2:]))
        )
        h, c, (p_i, p_o, p_f) = initial_h[d], initial_c[d], np.split(peepholes[d], 3)
        for t in range(STEPS)[:: -1 if backward else 1]:
            i, o, f, g = np.split(quantized(x)[t] @ w_d + quantized(h) @ r_d + sum(np.split(bias[d], 2)), 4, -1)
            c = sigmoid(f + p_f * c) * c + sigmoid(i + p_i * c) * np.tanh(g)
            h = y[t, d] = sigmoid(o + p_o * c) * np.tanh(c)
        cells.append(c)
    last = [y[0 if backward else -1, d] for d, backward in enumerate(reverse)]
    return [np.float32(value) for value in (y, last, cells)]


def draw(seed, batch):
    rng = np.random.default_rng(seed)
    direction, reverse = [("forward", [0]), ("reverse", [1]), ("bidirectional", [0, 1])][seed % 3]
    dtype, zero, count = *[(np.uint8, 125), (np.int8, 0)][seed % 2], len(reverse)

    def reals(*shape):
        return rng.uniform(-1, 1, shape).astype(np.float32)

    weights = [(rng.integers(-60, 60, (count, rows, 4 * HIDDEN)) + zero).astype(dtype) for rows in (WIDTH, HIDDEN)]
    shape = (count, 4 * HIDDEN) if seed % 4 < 2 else (count,)
    parameters = [value for _ in "WR" for value in (reals(*shape) / 400 + 0.01, np.full(shape, zero, dtype))]
    states = [reals(count, batch, HIDDEN) for _ in "hc"]
    x, bias, peepholes = reals(STEPS, batch, WIDTH), reals(count, 8 * HIDDEN), reals(count, 3 * HIDDEN)
    attributes = {"hidden_size": HIDDEN, "direction": direction, "outputs": 3, "domain": "com.microsoft"}
    return [x, *weights, bias, None, *states, peepholes, *parameters], reverse, attributes


@pytest.mark.parametrize("seed", range(8))
def test_it_equals_a_plain_loop_and_onnxruntime(seed):
    inputs, reverse, attributes = draw(seed, batch=1 + seed % 4)
    got = run("DynamicQuantizeLSTM", *inputs, **attributes)
    assert_same(got, plain_lstm(inputs, reverse), atol=1e-6)
    assert_same(got, run_onnxruntime("DynamicQuantizeLSTM", *inputs, **attributes), atol=2e-6)
    inputs[4] = np.int32([3, 1, 2, 3][: 1 + seed % 4])
    got = run("DynamicQuantizeLSTM", *inputs, **attributes)
    assert_same(got, run_onnxruntime("DynamicQuantizeLSTM", *inputs, **attributes), atol=2e-6)


@pytest.mark.parametrize("seed", range(3))
def test_the_bound_admits_quantizing_each_sequence_by_itself(seed):
    inputs, reverse, attributes = draw(seed, batch=8)

    def fault(got):
        return bound_fault(got, "DynamicQuantizeLSTM", *inputs, **attributes)

    assert fault(plain_lstm(inputs, reverse, lambda x: np.stack([as_quantized(row) for row in x]))) is None
    assert fault(plain_lstm(inputs, reverse, zero_point_error=4))
    assert fault([np.zeros_like(value) for value in plain_lstm(inputs, reverse)])
