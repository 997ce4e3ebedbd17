"""LinearAttention's own count of value heads, and its record of states."""

import numpy as np
import pytest
from one_node import assert_same, bound_fault, run

from onnx_assay import InvalidError

BATCH, KEY_SIZE, VALUE_SIZE = 2, 3, 4
each_sharing = pytest.mark.parametrize("heads", [(2, 2, 6), (2, 2, 2), (4, 2, 0)], ids=str)


def node_of(heads, length, dtype):
    queries, keys, values = heads[0], heads[1], heads[2] or heads[1]
    rng = np.random.default_rng(0)
    widths = [queries * KEY_SIZE, keys * KEY_SIZE, values * VALUE_SIZE]
    inputs = [rng.uniform(-0.7, 0.7, (BATCH, length, width)) for width in widths]
    inputs.append(rng.uniform(-1, 1, (BATCH, values, KEY_SIZE, VALUE_SIZE)))
    inputs += [rng.uniform(-1, 0, (BATCH, length, values * KEY_SIZE)), rng.uniform(0, 1, (BATCH, length, values))]
    settings = dict(zip(["q_num_heads", "kv_num_heads", "v_num_heads"], heads, strict=True))
    return [x.astype(dtype) for x in inputs], {**settings, "scale": 0.5, "outputs": 3, "opset": 29}


def recurrence(query, key, value, state, decay, beta):
    """The text's four steps, in the inputs' type."""
    length, count = query.shape[1], state.shape[1]
    readers = max(count, query.shape[2] // KEY_SIZE)

    def heads_at(x, t, size, wanted):
        split = x[:, t].reshape(BATCH, -1, size)
        return split.repeat(wanted // split.shape[1], 1)

    output = np.empty((BATCH, length, readers * VALUE_SIZE), query.dtype)
    states = np.empty((BATCH, length, *state.shape[1:]), query.dtype)
    for t in range(length):
        k = heads_at(key, t, KEY_SIZE, count)[..., None]
        decayed = np.exp(heads_at(decay, t, KEY_SIZE, count))[..., None] * state
        update = beta[:, t, :, None] * (heads_at(value, t, VALUE_SIZE, count) - (decayed * k).sum(2))
        states[:, t] = state = decayed + k * update[:, :, None]
        read = heads_at(query, t, KEY_SIZE, readers)[..., None] * state.repeat(readers // count, 1)
        output[:, t] = read.sum(2).reshape(BATCH, -1) / 2
    return [output, state, states]


@each_sharing
@pytest.mark.parametrize("length", [0, 5])
def test_it_follows_the_text(heads, length):
    inputs, settings = node_of(heads, length, np.float32)
    got = run("LinearAttention", *inputs, precision="double", **settings)
    assert_same(got, recurrence(*(x.astype(np.float64) for x in inputs)), atol=1e-14)


@each_sharing
def test_the_bound_covers_the_record_of_states(heads):
    inputs, settings = node_of(heads, 5, np.float32)
    output, state, states = recurrence(*inputs)
    assert bound_fault([output, state, states], "LinearAttention", *inputs, **settings) is None
    assert bound_fault([output, state, states * np.float32(1.001)], "LinearAttention", *inputs, **settings)


@pytest.mark.parametrize("heads", [(4, 2, 4), (2, 2, 3)])
def test_value_heads_must_fit_the_keys(heads):
    inputs, settings = node_of(heads, 2, np.float32)
    with pytest.raises(InvalidError, match="v_num_heads"):
        run("LinearAttention", *inputs, **settings)
