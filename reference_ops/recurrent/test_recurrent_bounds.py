import numpy as np
import pytest
from one_node import bound_fault, run, run_onnxruntime

HIDDEN = 32
each_case = pytest.mark.parametrize(
    ("op", "dtype"), [(op, dtype) for op in ("RNN", "GRU", "LSTM") for dtype in (np.float32, np.float16)]
)


def operands(op, dtype):
    rng, rows = np.random.default_rng(0), {"RNN": 1, "GRU": 3, "LSTM": 4}[op] * HIDDEN
    weights = [rng.uniform(-1, 1, (1, rows, width)) / np.sqrt(HIDDEN) for width in (16, HIDDEN)]
    return [x.astype(dtype) for x in (rng.normal(size=(40, 2, 16)), *weights)]


def unroll(op, x, w, r):
    """Every intermediate has the operands' type."""

    def sigmoid(z):
        return 1 / (1 + np.exp(-z))

    h = c = np.zeros((x.shape[1], HIDDEN), x.dtype)
    states = []
    for x_t in x:
        given, recurred = x_t @ w[0].T, h @ r[0].T
        gates = np.split(given + recurred, given.shape[1] // HIDDEN, 1)
        if op == "RNN":
            h = np.tanh(gates[0])
        elif op == "GRU":
            candidate = np.tanh(given[:, -HIDDEN:] + (sigmoid(gates[1]) * h) @ r[0, -HIDDEN:].T)
            h = candidate + sigmoid(gates[0]) * (h - candidate)
        else:
            c = sigmoid(gates[2]) * c + sigmoid(gates[0]) * np.tanh(gates[3])
            h = sigmoid(gates[1]) * np.tanh(c)
        states.append(h)
    return np.array(states)[:, None]


@each_case
def test_honest_implementations_pass(op, dtype):
    inputs = operands(op, dtype)
    wide = unroll(op, *(x.astype(np.float32) for x in inputs)).astype(dtype)
    for got in (unroll(op, *inputs), wide):
        assert bound_fault(got, op, *inputs) is None


@each_case
@pytest.mark.parametrize("operand", [1, 2])
def test_a_dropped_last_term_is_caught(op, dtype, operand):
    faulty = operands(op, dtype)
    faulty[operand][..., -1] = 0
    assert bound_fault(unroll(op, *faulty), op, *operands(op, dtype))


def test_only_what_lies_past_a_sequence_is_left_open():
    inputs = [*operands("GRU", np.float32), None, np.int32([40, 3])]
    y = run("GRU", *inputs)
    y[3:, 0, 1] = np.nan
    assert bound_fault(y, "GRU", *inputs) is None
    y[2, 0, 1, 0] += 1e-3
    assert bound_fault(y, "GRU", *inputs)


def test_the_state_after_a_long_sequence_is_still_judged():
    rng = np.random.default_rng(0)
    inputs = rng.standard_normal((400, 1, 64), np.float32), *np.float32(rng.uniform(-1 / 8, 1 / 8, (2, 1, 192, 64)))
    rest = {"hidden_size": 64, "outputs": 2}
    y, h = run_onnxruntime("GRU", *inputs, **rest)
    assert bound_fault([y, h], "GRU", *inputs, **rest) is None
    assert bound_fault([y, h * 0], "GRU", *inputs, **rest)


def test_equal_terms_are_within_the_bound():
    inputs = (
        np.full((1, 64, 512), 0.1, np.float32),
        np.full((1, 4, 512), 0.1, np.float32),
        np.zeros((1, 4, 4), np.float32),
    )
    rest = {"hidden_size": 4, "activations": ["Relu"]}
    assert bound_fault(run_onnxruntime("RNN", *inputs, **rest), "RNN", *inputs, **rest) is None
