import numpy as np
import pytest
from one_node import assert_matches_onnxruntime, assert_same, run, run_with_notes

from onnx_assay.errors import AssayError

GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}
FUNCTIONS = {"RNN": 1, "GRU": 2, "LSTM": 3}
OUTPUTS = {"RNN": 2, "GRU": 2, "LSTM": 3}
# With how many of alpha and beta each takes.
ACTIVATIONS = {"Relu": 0, "Tanh": 0, "Sigmoid": 0, "Softsign": 0, "Softplus": 0, "LeakyRelu": 1, "Elu": 1}
ACTIVATIONS |= {"Affine": 2, "ScaledTanh": 2, "HardSigmoid": 2}
each_operator = pytest.mark.parametrize("op", GATES)


def all_inputs(op, rng, directions, steps=4, batch=3, width=2, hidden=5):
    def normal(*shape):
        return rng.normal(0, 0.4, shape).astype(np.float32)

    rows = GATES[op] * hidden
    inputs = [normal(steps, batch, width), normal(directions, rows, width), normal(directions, rows, hidden)]
    inputs += [normal(directions, 2 * rows), rng.integers(0, steps + 1, batch, np.int32)]
    inputs += [normal(directions, batch, hidden)]
    return inputs + ([normal(directions, batch, hidden), normal(directions, 3 * hidden)] if op == "LSTM" else [])


@each_operator
@pytest.mark.parametrize("seed", range(25))
def test_agrees_with_onnxruntime(op, seed):
    rng = np.random.default_rng(seed)
    direction = rng.choice(["forward", "reverse", "bidirectional"])
    directions = 2 if direction == "bidirectional" else 1
    inputs = all_inputs(op, rng, directions, *rng.integers(1, 6, 4))
    inputs[3:] = [value if rng.random() < 0.6 else None for value in inputs[3:]]
    attributes = {"direction": direction, "hidden_size": inputs[2].shape[2]}
    if rng.random() < 0.5:
        # onnxruntime's RNN reads alpha and beta by direction, so there both directions take the same kind.
        names = [*rng.choice(list(ACTIVATIONS), FUNCTIONS[op])] * directions
        attributes["activations"] = names
        for taken, name in enumerate(["activation_alpha", "activation_beta"]):
            if count := sum(ACTIVATIONS[function] > taken for function in names):
                attributes[name] = rng.uniform(0.2, 0.8, count).tolist()
    if op == "LSTM":
        attributes["input_forget"] = rng.integers(2)
    elif rng.random() < 0.4:
        attributes["clip"] = 0.3
    if op == "GRU":
        attributes["linear_before_reset"] = rng.integers(2)
    assert_matches_onnxruntime(op, *inputs, outputs=OUTPUTS[op], rtol=1e-4, atol=1e-5, **attributes)


@each_operator
def test_batch_first_layout_is_a_transposition(op):
    inputs = all_inputs(op, np.random.default_rng(1), 2)
    common = {"direction": "bidirectional", "outputs": OUTPUTS[op]}
    y, *states = run(op, *inputs, **common)
    swapped = [value.swapaxes(0, 1).copy() if i in (0, 5, 6) else value for i, value in enumerate(inputs)]
    assert_same(run(op, *swapped, layout=1, **common), [y.transpose(2, 0, 1, 3), *(s.swapaxes(0, 1) for s in states)])


@each_operator
def test_first_version_and_narrow_types_round_the_same_result_once(op):
    inputs = all_inputs(op, np.random.default_rng(2), 1)
    inputs = [value.astype(np.float16) if value.dtype == np.float32 else value for value in inputs]
    wide = [value.astype(np.float64) if value.dtype == np.float16 else value for value in inputs]
    assert_same(run(op, *inputs, opset=1, outputs=2), [y.astype(np.float16) for y in run(op, *wide, outputs=2)])


def test_clip_bounds_the_cell_state_on_its_way_out_only():
    x, w, r = np.full((1, 1, 1), 9.0), np.ones((1, 4, 1)), np.zeros((1, 4, 1))
    (_, h, c), notes = run_with_notes("LSTM", x, w, r, None, None, None, np.full((1, 1, 1), 5.0), clip=1.0, outputs=3)
    gate = 1 / (1 + np.exp(-1))
    np.testing.assert_allclose([c.item(), h.item()], [gate * (5 + np.tanh(1)), gate * np.tanh(1)], rtol=1e-15)
    assert "cell state" in notes[0][2]


@each_operator
def test_what_lies_past_a_sequence_plays_no_part(op):
    inputs = all_inputs(op, np.random.default_rng(3), 2)
    inputs[4] = np.int32([4, 2, 0])
    want = run(op, *inputs, direction="bidirectional", outputs=2)
    inputs[0][2:, 1:] = np.nan
    got, notes = run_with_notes(op, *inputs, direction="bidirectional", outputs=2)
    assert_same(got, want)
    assert not got[0][2:, :, 1:].any() and not got[1][:, 2].any()
    assert [kind for kind, _, _ in notes] == ["unspecified"] * 2


@each_operator
@pytest.mark.parametrize("empty", ["steps", "batch", "width", "hidden"])
def test_empty_dimensions(op, empty):
    inputs = all_inputs(op, np.random.default_rng(4), 1, **{empty: 0})
    assert run(op, *inputs).shape == (len(inputs[0]), 1, *inputs[5].shape[1:])


@each_operator
def test_errors(op):
    inputs = all_inputs(op, np.random.default_rng(5), 1)
    for i in range(1, len(inputs)):
        with pytest.raises(AssayError, match="shape"):
            run(op, *inputs[:i], inputs[i][..., :-1].copy(), *inputs[i + 1 :], hidden_size=5)
    with pytest.raises(AssayError, match="sequence length 5"):
        run(op, *inputs[:4], np.int32([1, 5, 1]))
    with pytest.raises(AssayError, match="sideways"):
        run(op, *inputs, direction="sideways")
