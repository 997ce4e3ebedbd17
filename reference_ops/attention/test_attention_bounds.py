import numpy as np
import onnx
import pytest
from one_node import bound_fault, run_onnxruntime

each_type = pytest.mark.parametrize("dtype", [np.float32, np.float16])


def operands(dtype, *shapes):
    rng = np.random.default_rng(0)
    return [rng.normal(size=shape).astype(dtype) for shape in shapes]


def attend(q, k, v, diagonal=0, scale=1.0, terms=None):
    """The function body, with every intermediate in the operands' type."""
    root = q.dtype.type(np.sqrt(scale / np.sqrt(q.shape[-1])))
    scores = (q * root)[..., :terms] @ (k * root)[..., :terms].swapaxes(2, 3)
    scores = np.where(np.tri(*scores.shape[2:], diagonal, bool), scores, -np.inf)
    weights = np.exp(scores - scores.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True) @ v


@each_type
@pytest.mark.parametrize("gain", [0.1, 1, 4])
def test_honest_attention_passes(dtype, gain):
    q, k, v = operands(dtype, *[(1, 2, 48, 32)] * 3)
    q *= dtype(gain)
    wide = attend(*(x.astype(np.float32) for x in (q, k, v))).astype(dtype)
    for got in (attend(q, k, v), wide):
        assert bound_fault(got, "Attention", q, k, v, is_causal=1) is None


@each_type
@pytest.mark.parametrize("fault", [{"diagonal": 1}, {"scale": 1.1}, {"terms": 31}])
def test_faults_in_attention_are_caught(dtype, fault):
    q, k, v = operands(dtype, *[(1, 2, 48, 32)] * 3)
    assert bound_fault(attend(q, k, v, **fault), "Attention", q, k, v, is_causal=1)


def test_half_precision_is_no_excuse_in_float32():
    q, k, v = operands(np.float32, *[(1, 2, 48, 32)] * 3)
    got = attend(*(x.astype(np.float16) for x in (q, k, v))).astype(np.float32)
    assert bound_fault(got, "Attention", q, k, v, is_causal=1)


@each_type
def test_rotary_embedding(dtype):
    x, cos, sin = operands(dtype, (1, 1, 40, 8), (1, 40, 3), (1, 40, 3))
    got = np.concatenate([cos * x[..., :3] - sin * x[..., 3:6], sin * x[..., :3] + cos * x[..., 3:6], x[..., 6:]], -1)
    assert bound_fault(got, "RotaryEmbedding", x, cos, sin, rotary_embedding_dim=6) is None
    got[0, 0, 0, 7] = np.nextafter(got[0, 0, 0, 7], dtype(9))
    assert bound_fault(got, "RotaryEmbedding", x, cos, sin, rotary_embedding_dim=6)


@each_type
@pytest.mark.parametrize("decays_first", [True, False])
def test_linear_attention(dtype, decays_first):
    q, k, v, decay, beta = operands(dtype, *[(1, 64, 8)] * 3, *[(1, 64, 1)] * 2)
    k, decay, beta = k / np.linalg.norm(k, axis=2, keepdims=True), -abs(decay) / 20, abs(np.tanh(beta))
    state, rows = np.zeros((8, 8), np.float32), []
    for q_t, k_t, v_t, g, b in zip(*(x[0].astype(np.float32) for x in (q, k, v, decay, beta)), strict=True):
        retrieved = k_t @ (np.exp(g) * state if decays_first else state)
        state = np.exp(g) * state + np.outer(k_t, b * (v_t - retrieved))
        rows.append(q_t @ state)
    got = [np.array([rows], dtype), state[None, None].astype(dtype)]
    attributes = {"q_num_heads": 1, "kv_num_heads": 1, "scale": 1.0, "outputs": 2}
    assert (bound_fault(got, "LinearAttention", q, k, v, None, decay, beta, **attributes) is None) == decays_first


@pytest.mark.parametrize(("keys", "size", "outputs"), [(500, 8, 1), (8, 512, 4)])
def test_attention_over_equal_terms_is_within_its_bound(keys, size, outputs):
    inputs = [np.full(shape, 0.1, np.float32) for shape in [(1, 1, 16, size), (1, 1, keys, size), (1, 1, keys, 8)]]
    rest = {"opset": 24, "outputs": outputs}
    assert bound_fault(run_onnxruntime("Attention", *inputs, **rest), "Attention", *inputs, **rest) is None


def test_the_state_after_a_long_delta_rule_is_still_judged():
    length = 256
    q, k, v = np.random.default_rng(0).standard_normal((3, 1, length, 16), np.float32)
    k /= np.linalg.norm(k, axis=-1, keepdims=True)
    beta = np.random.default_rng(1).random((1, length, 1), np.float32)
    state, y = np.zeros((16, 16), np.float32), np.empty_like(v)
    for t in range(length):
        state += beta[0, t] * np.outer(k[0, t], v[0, t] - k[0, t] @ state)
        y[0, t] = q[0, t] @ state / 4

    def fault(last):
        rest = {"q_num_heads": 1, "kv_num_heads": 1, "update_rule": "delta", "outputs": 2}
        return bound_fault([y, last[None, None]], "LinearAttention", q, k, v, None, None, beta, **rest)

    assert fault(state) is None
    assert fault(state * 0)
    assert fault(state * np.nan)


def test_flex_attention_with_a_body_may_round():
    q, k, v = np.random.default_rng(0).normal(size=(3, 1, 2, 19, 8)).astype(np.float32)
    body = onnx.parser.parse_graph("square (float[1,2,19,19] p) => (float[1,2,19,19] y) { y = Mul(p, p) }")
    weights = np.exp(q @ k.swapaxes(2, 3) / np.sqrt(np.float32(8)))
    honest = (weights / weights.sum(-1, keepdims=True)) ** 2 @ v
    settings = {"domain": "ai.onnx.preview", "prob_mod": body}
    assert bound_fault(honest, "FlexAttention", q, k, v, **settings) is None
    assert bound_fault(honest * np.float32(1.001), "FlexAttention", q, k, v, **settings)
