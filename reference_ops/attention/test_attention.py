import numpy as np
import onnx
import pytest
from one_node import assert_matches_onnxruntime, assert_same, run, run_function_body, run_with_notes

from onnx_assay.errors import AssayError

PREVIEW = {"domain": "ai.onnx.preview"}


def normal(rng, *shape):
    return rng.normal(size=shape).astype(np.float32)


def packed(x):
    return x.swapaxes(1, 2).reshape(x.shape[0], x.shape[2], -1).copy()


def random_heads(rng, queries, keys):
    batch, shared, group, size, value_size = rng.integers(1, 4, 5)
    return [
        normal(rng, batch, shared * group, queries, size),
        normal(rng, batch, shared, keys, size),
        normal(rng, batch, shared, keys, value_size),
    ]


def formula(q, k, v, bias=0.0, softcap=0.0):
    """Y and the four stages of the scores, from the specification."""
    k, v = (np.repeat(x.astype(np.float64), q.shape[1] // x.shape[1], 1) for x in (k, v))
    product = q @ k.swapaxes(2, 3) / np.sqrt(q.shape[3])
    capped = softcap * np.tanh(product / softcap) if softcap else product
    weights = np.exp(capped + bias)
    weights /= np.maximum(weights.sum(-1, keepdims=True), 1e-300)
    return weights @ v, [product, capped, capped + bias, weights]


def barred(allowed):
    return np.where(allowed, 0, -np.inf)


@pytest.mark.parametrize("seed", range(24))
def test_attention_agrees_with_onnxruntime_and_its_function_body(seed):
    rng = np.random.default_rng(seed)
    queries, keys, past = rng.integers(1, 6), rng.integers(1, 6), rng.integers(1, 4) * (seed % 2)
    q, k, v = random_heads(rng, queries, keys)
    cache = [normal(rng, *x.shape[:2], past, x.shape[3]) for x in (k, v)] if past else []
    mask = normal(rng, *q.shape[rng.integers(3) : 3], past + keys) if seed % 3 else None
    if mask is not None and mask.ndim == 3:
        mask = mask[None]
    if seed % 3 == 2:
        mask = (mask > 0) | (np.arange(past + keys) == 0)
    attributes = {"is_causal": rng.integers(2), "opset": 23, "outputs": 3 if past else 1}
    if seed % 4 < 2:
        attributes |= {"q_num_heads": q.shape[1], "kv_num_heads": k.shape[1], "scale": 0.7}
        q, k, v = map(packed, (q, k, v))
    assert_matches_onnxruntime("Attention", q, k, v, mask, *cache, **attributes)
    attributes["softcap"] = 1.5
    got = run("Attention", q, k, v, mask, *cache, **attributes)
    if not (attributes["is_causal"] and seed % 3 == 2):
        assert_same(got, run_function_body("Attention", q, k, v, mask, *cache, **attributes), 1e-5, 1e-6)


@pytest.mark.parametrize("mode", range(4))
@pytest.mark.parametrize("queries", [3, 140])
def test_each_stage_of_the_scores_with_an_external_cache(mode, queries):
    rng = np.random.default_rng(mode)
    keys = queries + 4
    q, k, v = (rng.normal(size=(2, heads, length, 3)) for heads, length in [(2, queries), (1, keys), (1, keys)])
    real = np.array([keys - 1, 2])
    mask = rng.normal(size=(queries, keys - 1))
    offset = (real - queries).reshape(2, 1, 1, 1)
    bias = np.pad(mask, [(0, 0), (0, 1)]) + barred(np.arange(keys) <= np.arange(queries)[:, None] + offset)
    y, stages = formula(q, k, v, bias, softcap=2.0)
    attributes = {"is_causal": 1, "softcap": 2.0, "qk_matmul_output_mode": mode}
    got = run("Attention", q, k, v, mask, None, None, real, outputs=4, **attributes)
    assert_same(got, [y, k, v, stages[mode]], atol=1e-14)
    assert_same(run("Attention", q, k, v, mask, None, None, real, **attributes), got[0])


def test_a_fully_masked_row_is_zero_whatever_the_values():
    q, k, v = random_heads(np.random.default_rng(0), 2, 3)
    v[:, :, 0], k[:, :, 1] = np.inf, np.nan
    allowed = np.array([[False] * 3, [True] * 3])
    for mask in (allowed, barred(allowed).astype(np.float32)):
        y, _, _, weights = run("Attention", q, k, v, mask, qk_matmul_output_mode=3, softcap=1.0, outputs=4, opset=23)
        assert not y[:, :, 0].any() and not weights[:, :, 0].any()
        assert np.isnan(y[:, :, 1]).all()


def test_padding_is_never_read_but_a_masked_nan_spreads_at_any_length():
    q, k, v = random_heads(np.random.default_rng(1), 200, 200)
    want = run("Attention", q, k[:, :, :199].copy(), v[:, :, :199].copy())
    v[:, :, 199] = np.nan
    assert_same(run("Attention", q, k, v, None, None, None, np.full(len(q), 199)), want)
    assert np.isnan(run("Attention", q, k, v, is_causal=1)).all()


def test_a_mask_of_width_one_is_broadcast_until_it_may_be_short():
    q, k, v = random_heads(np.random.default_rng(2), 2, 3)
    mask = np.ones((2, 1), bool)
    assert_same(run("Attention", q, k, v, mask, opset=23), run("Attention", q, k, v))
    y, notes = run_with_notes("Attention", q, k, v, mask, opset=24)
    assert_same(y, run("Attention", q, k[:, :, :1].copy(), v[:, :, :1].copy()))
    assert notes[0][0] == "unspecified"


def test_attention_to_no_keys():
    y = run("Attention", np.ones((1, 1, 2, 3)), np.ones((1, 1, 0, 3)), np.ones((1, 1, 0, 4)))
    assert_same(y, np.zeros((1, 1, 2, 4)))


@pytest.mark.parametrize("graphs", [(), ("score_mod",), ("prob_mod",), ("score_mod", "prob_mod")])
def test_flex_attention(graphs):
    q, k, v = random_heads(np.random.default_rng(3), 130, 5)
    square = onnx.parser.parse_graph("square (float[B, H, L, S] x) => (float[B, H, L, S] y) { y = Mul(x, x) }")
    product = formula(q, k, v)[1][0]
    weights = formula(q, k, v, product**2 - product if "score_mod" in graphs else 0.0)[1][3]
    want = weights ** (2 if "prob_mod" in graphs else 1) @ np.repeat(v, q.shape[1] // v.shape[1], 1)
    attributes = PREVIEW | dict.fromkeys(graphs, square)
    assert_same(run("FlexAttention", q, k, v, precision="double", **attributes), want, atol=1e-13)
    assert_same(run("FlexAttention", q, k, v, **attributes), want.astype(np.float32), atol=1e-5)


@pytest.mark.parametrize("seed", range(16))
def test_rotary_embedding_agrees_with_onnxruntime_and_its_function_body(seed):
    rng = np.random.default_rng(seed)
    batch, heads, length, pairs = rng.integers(1, 5, 4)
    x = normal(rng, batch, heads, length, 2 * pairs + (seed & 8) // 2)
    attributes = {"interleaved": seed & 1, "rotary_embedding_dim": 2 * pairs if seed & 8 else 0, "opset": 23}
    if seed & 2:
        x, attributes["num_heads"] = packed(x), heads
    shape = (7, pairs) if seed & 4 else (batch, length, pairs)
    inputs = [x, normal(rng, *shape), normal(rng, *shape)] + ([rng.integers(0, 7, (batch, length))] if seed & 4 else [])
    assert_matches_onnxruntime("RotaryEmbedding", *inputs, **attributes)
    assert_same(
        run("RotaryEmbedding", *inputs, **attributes),
        run_function_body("RotaryEmbedding", *inputs, **attributes),
        atol=1e-6,
    )


@pytest.mark.parametrize("rule", ["linear", "gated", "delta", "gated_delta"])
@pytest.mark.parametrize("seed", range(4))
def test_linear_attention_agrees_with_its_function_body(rule, seed):
    rng = np.random.default_rng(seed)
    q, k, v = random_heads(rng, 4, 4)
    batch, heads, _, size = k.shape
    past = normal(rng, batch, heads, size, v.shape[3]) if seed else None
    decay = -abs(normal(rng, batch, 4, heads * size if seed & 1 else heads)) if "gated" in rule else None
    beta = abs(normal(rng, batch, 4, heads if seed & 2 else 1)) / 4 if "delta" in rule else None
    inputs = [*map(packed, (q, k, v)), past, decay, beta]
    attributes = {
        "q_num_heads": q.shape[1],
        "kv_num_heads": heads,
        "update_rule": rule,
        "scale": seed / 4,
        "outputs": 2,
    }
    assert_same(
        run("LinearAttention", *inputs, **attributes),
        run_function_body("LinearAttention", *inputs, **attributes),
        1e-5,
        1e-5,
    )


def test_linear_attention_keeps_the_type_of_its_state():
    one, past = np.ones((1, 1, 1), np.float16), np.full((1, 1, 1, 1), 2048, np.float32)
    got = run("LinearAttention", one, one, one, past, q_num_heads=1, kv_num_heads=1, update_rule="linear", outputs=2)
    assert_same(got, [2048 * one, past + 1])


@pytest.mark.parametrize(
    ("op", "shapes", "attributes", "message"),
    [
        ("Attention", [(1, 3, 2, 4), (1, 2, 2, 4), (1, 2, 2, 4)], {}, "is not a multiple of"),
        ("Attention", [(1, 1, 2, 4), (1, 1, 2, 3), (1, 1, 2, 4)], {}, "head size"),
        ("Attention", [(1, 2, 4)] * 3, {}, "num_heads"),
        ("Attention", [(1, 2, 4)] * 3, {"q_num_heads": 3, "kv_num_heads": 1}, "does not fit"),
        ("Attention", [(1, 1, 2, 4)] * 3 + [(2, 3)], {}, "broadcast"),
        ("Attention", [(1, 1, 2, 4)] * 3 + [(2, 4), (1, 1, 2, 4)], {}, "together"),
        ("RotaryEmbedding", [(1, 1, 2, 3), (1, 2, 1), (1, 2, 1)], {}, "must be even"),
        ("RotaryEmbedding", [(1, 1, 2, 4), (1, 2, 1), (1, 2, 1)], {}, "last dimension"),
        ("LinearAttention", [(1, 2, 4)] * 3, {"q_num_heads": 1, "kv_num_heads": 1}, "needs input 'decay'"),
        ("FlexAttention", [(1, 2, 4)] * 3, PREVIEW, "rank 4"),
    ],
)
def test_errors(op, shapes, attributes, message):
    with pytest.raises(AssayError, match=message):
        run(op, *(np.ones(shape, np.float32) for shape in shapes), **attributes)
