import numpy as np
import onnxruntime
import pytest
from ml_dtypes import bfloat16, float8_e4m3fn
from one_node import assert_same, bound_fault, run, run_onnxruntime, run_with_notes
from vendor_operators import assert_plain_agrees, positional, rotate, softmax_rows, within_bound

from onnx_assay import AssayError

OP = "GroupQueryAttention"
INPUTS = (
    "query key value past_key past_value seqlens_k total_sequence_length cos_cache sin_cache position_ids "
    "attention_bias head_sink k_scale v_scale q_norm_weight k_norm_weight query_seqlens"
)
HAS_NEWER_FORMS = tuple(map(int, onnxruntime.__version__.split(".")[:2])) >= (1, 32)


def masked(shape, dtype):
    return np.ma.array(np.zeros(shape, dtype), mask=True)


def resident(tokens, capacity, window):
    """Drops rows one step at a time, where the operator's text gives a closed form."""
    rows = 0
    for _ in range(tokens):
        rows = rows + 1 if rows < capacity else window
    return rows


def quantizer(given, attributes, letter, heads):
    """Functions from real rows [heads, n, size] to stored rows, and back."""
    if attributes.get(f"{letter}_quant_type", "NONE") == "NONE":
        return (lambda x: x), (lambda x: x)
    scale = given[f"{letter}_scale"]
    scale, stored = scale.reshape(heads, 1, -1) if scale.size > 1 else scale, given["past_key"].dtype

    def encode(x):
        steps = x.astype(given["query"].dtype).astype(np.float32) / scale
        if stored == np.uint8:
            codes = (np.clip(np.rint(steps), -8, 7) + 8).astype(np.uint8)
            return codes[..., ::2] | codes[..., 1::2] << 4
        return (np.clip(np.rint(steps), -128, 127) if stored == np.int8 else np.clip(steps, -448, 448)).astype(stored)

    def decode(x):
        if stored == np.uint8:
            x = np.stack([x & 15, x >> 4], -1).reshape(*x.shape[:2], 2 * x.shape[2]).astype(np.int8) - 8
        return x.astype(np.float64) * scale

    return encode, decode


def plain(given, attributes, real=np.float64, window_slip=0):
    """One batch entry at a time, with every intermediate in `real`. What is left open is masked."""
    x = {name: value.astype(real) if value.dtype == given["query"].dtype else value for name, value in given.items()}
    heads, shared = attributes["num_heads"], attributes["kv_num_heads"]
    window, slides = attributes.get("local_window_size", -1), attributes.get("sliding_window_cache")
    batch, length = x["query"].shape[:2]
    total_length = int(x["total_sequence_length"])
    joined = np.concatenate([x[name] for name in ("query", "key", "value") if name in x], 2)
    vectors = joined.reshape(batch, length, heads + 2 * shared, -1).swapaxes(1, 2)
    size = vectors.shape[3]
    past = {c: x.get(n, np.zeros((batch, shared, 0, size), real)) for c, n in (("k", "past_key"), ("v", "past_value"))}
    capacity = past["k"].shape[2] if slides else max(past["k"].shape[2], total_length)
    y = masked((batch, length, heads * size), real)
    present = {c: masked((batch, shared, capacity, p.shape[3]), p.dtype) for c, p in past.items()}
    shown = masked((batch, heads, length, total_length), real)
    for b in range(batch):
        total = int(x["seqlens_k"][b]) + 1
        count = int(x["query_seqlens"][b]) if "query_seqlens" in x else min(length, total)
        new = dict(zip("qkv", np.split(vectors[b, :, :count], [heads, heads + shared]), strict=True))
        own = positions = np.arange(total - count, total)
        if "position_ids" in x:
            first_prompt = length == total_length and "query_seqlens" not in x
            positions = x["position_ids"][0, 0] + np.arange(count) if first_prompt else x["position_ids"][b, :count]
        for c in "qk":
            if "q_norm_weight" in x:
                epsilon = np.float32(attributes.get(f"{c}_norm_epsilon", attributes.get("qk_norm_epsilon", 1e-6)))
                squares = (new[c].astype(np.promote_types(real, np.float32)) ** 2).mean(-1, keepdims=True)
                new[c] = (new[c] / np.sqrt(squares + epsilon)).astype(real) * x[f"{c}_norm_weight"]
            if attributes.get("do_rotary"):
                tables = x["cos_cache"][positions], x["sin_cache"][positions]
                new[c] = rotate(new[c], *tables, attributes.get("rotary_interleaved"))
        kept, rows = (resident(n, capacity, window) if slides else n for n in (total - count, total))
        for c in "kv":
            encode, decode = quantizer(given, attributes, c, shared)
            stored = np.concatenate([past[c][b, :, :kept], encode(new[c])], 1)
            present[c][b, :, :rows] = stored[:, kept + count - rows :]
            new[c] = np.repeat(decode(stored).astype(real), heads // shared, 0)
        keys = np.arange(total - count - kept, total)
        scores = new["q"] @ new["k"].swapaxes(1, 2) * real(attributes.get("scale", size**-0.5))
        if "softcap" in attributes:
            scores = np.tanh(scores / real(attributes["softcap"])) * real(attributes["softcap"])
        if "attention_bias" in x:
            scores = scores + x["attention_bias"][b % len(x["attention_bias"])][:, :count, keys]
        behind = own[:, None] - keys
        hidden = (behind < 0) & bool(attributes.get("causal", 1)) | (window > 0) & (behind >= window + window_slip)
        sink = x["head_sink"][:, None, None] if "head_sink" in x else 0 if "smooth_softmax" in attributes else -np.inf
        weights = softmax_rows(np.where(hidden, real(-np.inf), scores), sink)
        y[b, :count] = (weights @ new["v"]).swapaxes(0, 1).reshape(count, heads * size)
        if attributes.get("qk_output") == 1:
            shown[b, :, :count, :total] = np.ma.array(scores, mask=np.broadcast_to(hidden, scores.shape))
        elif attributes.get("qk_output") == 2:
            shown[b, :, :count, :total] = weights
    return [y, present["k"], present["v"], shown][: attributes["outputs"]]


def draw(seed, dtype=np.float32, newer=True, gpu=True):
    """`newer` admits what onnxruntime 1.26 lacks, and `gpu` what its CPU kernel does."""
    rng = np.random.default_rng(seed)

    def normal(*shape):
        return rng.normal(size=shape).astype(dtype)

    def chance(share=0.4):
        return rng.random() < share

    shared, size = int(rng.integers(1, 3)), int(rng.choice([16, 32]))
    heads = shared * int(rng.integers(1, 4))
    attributes = {"num_heads": heads, "kv_num_heads": shared, "domain": "com.microsoft", "outputs": 3}
    step = rng.choice(["prompt", "token", "continuation", "chunk"][: 4 if newer else 3])
    batch, length = 1 if step == "continuation" else int(rng.integers(1, 4)), 1 if step == "token" else 5
    past = np.zeros(batch, int) if step == "prompt" else rng.integers(1, 9, batch)
    fresh = rng.integers(step == "prompt", length + 1, batch) if step in ("prompt", "chunk") else length
    total = int(past.max()) + length
    given = {"query": normal(batch, length, heads * size)}
    given |= {"key": normal(batch, length, shared * size), "value": normal(batch, length, shared * size)}
    if chance():
        given = {"query": np.concatenate(list(given.values()), 2)}
    given |= {"seqlens_k": (past + fresh - 1).astype(np.int32), "total_sequence_length": np.array(total, np.int32)}
    if step == "chunk":
        given["query_seqlens"] = fresh.astype(np.int32)
    rows = total + 3 if chance() else total - length
    if chance():
        attributes["local_window_size"] = int(rng.integers(1, 5))
        if newer and step != "prompt" and chance(0.6):
            attributes["sliding_window_cache"], rows = 1, attributes["local_window_size"] + int(rng.integers(3))
    elif newer and step != "chunk" and chance(0.3):
        attributes["causal"] = 0
    if rows or chance():
        given |= {name: normal(batch, shared, rows, size) for name in ("past_key", "past_value")}
    if newer and rows and (gpu or size == 32 or "sliding_window_cache" not in attributes) and chance(0.3):
        stored = rng.choice([np.int8, np.uint8, float8_e4m3fn][: 3 if gpu else 2])
        mode, bits = str(rng.choice(["PER_TENSOR", "PER_CHANNEL"])), 4 if stored == np.uint8 else 8
        attributes |= {"k_quant_type": mode, "v_quant_type": mode, "kv_cache_bit_width": bits}
        for name, scale in (("past_key", "k_scale"), ("past_value", "v_scale")):
            given[name] = rng.integers(-100, 100, (batch, shared, rows, size * bits // 8)).astype(stored)
            shape = (1,) if mode == "PER_TENSOR" else (1, shared, 1, size)
            given[scale] = (rng.uniform(1, 2, shape) / (5 if bits == 4 else 70)).astype(np.float32)
    if chance(0.6):
        angles = rng.uniform(0, 6, (total + 8, int(rng.choice([8, size // 2]))))
        given |= {"cos_cache": np.cos(angles).astype(dtype), "sin_cache": np.sin(angles).astype(dtype)}
        attributes |= {"do_rotary": 1, "rotary_interleaved": int(chance())}
        if chance():
            given["position_ids"] = rng.integers(0, 8, (batch, length))
    if chance():
        given["attention_bias"] = normal(rng.choice([1, batch]), rng.choice([1, heads]), length, total)
    if chance(0.3):
        given["head_sink"] = normal(heads)
    if gpu and chance(0.3):
        given |= {"q_norm_weight": normal(size), "k_norm_weight": normal(size)}
        attributes |= {"qk_norm_epsilon": 0.5, "k_norm_epsilon": 0.125}
    for name, value in (("scale", 0.375), ("softcap", 1.5), ("smooth_softmax", 1)):
        if chance(0.3):
            attributes[name] = value
    if "sliding_window_cache" not in attributes and chance(0.3):
        attributes |= {"qk_output": int(rng.integers(1, 3)), "outputs": 4}
    return given, attributes


@pytest.mark.parametrize("seed", range(80))
def test_it_agrees_with_a_plain_implementation(seed):
    given, attributes = draw(seed)
    assert_plain_agrees(plain(given, attributes), OP, *positional(INPUTS, given), **attributes)


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize("seed", range(40))
def test_onnxruntime_is_within_the_bound(seed, dtype):
    given, attributes = draw(seed, dtype, newer=HAS_NEWER_FORMS, gpu=False)
    node = (OP, *positional(INPUTS, given))
    assert bound_fault(run_onnxruntime(*node, **attributes), *node, **attributes) is None


@pytest.mark.parametrize("dtype", [np.float32, np.float16, bfloat16])
@pytest.mark.parametrize("seed", range(20))
def test_a_backend_that_rounds_every_step_passes_and_zeros_fail(seed, dtype):
    given, attributes = draw(seed, dtype)
    node = (OP, *positional(INPUTS, given))
    got = plain(given, attributes, dtype)
    assert within_bound(got, *node, **attributes)
    assert got[0].count() == 0 or not within_bound([got[0] * dtype(0), *got[1:]], *node, **attributes)


def prompt(dtype, length=48):
    rng = np.random.default_rng(0)
    angles = rng.uniform(0, 6, (length, 32))
    given = {"query": rng.normal(size=(1, length, 5 * 64)), "cos_cache": np.cos(angles), "sin_cache": np.sin(angles)}
    given = {name: value.astype(dtype) for name, value in given.items()}
    given |= {"seqlens_k": np.array([length - 1], np.int32), "total_sequence_length": np.array(length, np.int32)}
    attributes = {"num_heads": 3, "kv_num_heads": 1, "do_rotary": 1, "local_window_size": 32, "outputs": 3}
    return given, attributes | {"domain": "com.microsoft"}


@pytest.mark.parametrize(("dtype", "slip"), [(np.float32, 2e-5), (np.float16, 2e-2)])
def test_small_faults_are_caught(dtype, slip):
    given, attributes = prompt(dtype)
    node = (OP, *positional(INPUTS, given))
    assert within_bound(plain(given, attributes, dtype), *node, **attributes)
    assert not within_bound(plain(given, attributes, window_slip=1), *node, **attributes)
    assert not within_bound(plain(given, attributes | {"scale": (1 + slip) / 8}), *node, **attributes)
    y, keys, values = plain(given, attributes)
    assert not within_bound([y, keys * (1 + slip / 4), values], *node, **attributes)


def test_a_long_prompt_is_cut_into_tiles_with_no_change():
    given, attributes = prompt(np.float32, 300)
    node = (OP, *positional(INPUTS, given))
    assert_plain_agrees(plain(given, attributes), *node, **attributes)
    assert bound_fault(run_onnxruntime(*node, **attributes), *node, **attributes) is None


def test_a_layer_with_no_new_keys_reads_the_cache_of_another():
    given, attributes = prompt(np.float32, 6)
    y, keys, values = run(OP, *positional(INPUTS, given), **attributes)
    none = np.zeros((1, 0, 64), np.float32)
    given |= {"query": given["query"][:, 4:, :192], "key": none, "value": none, "past_key": keys, "past_value": values}
    assert_same(run(OP, *positional(INPUTS, given), **attributes), [y[:, 4:], keys, values], atol=1e-6)


@pytest.mark.parametrize(("queries", "keys", "past"), [(1, 5, 0), (6, 2, 0), (2, 3, 4)])
def test_without_causality_the_keys_need_not_be_as_many_as_the_queries(queries, keys, past):
    rng = np.random.default_rng(0)
    q = rng.normal(size=(2, queries, 16)).astype(np.float32)
    k, v = rng.normal(size=(2, 2, past + keys, 8)).astype(np.float32)
    totals = np.array([past + keys, past + keys], np.int32)
    node = (OP, q, k[:, past:], v[:, past:], k[:, None, :past], v[:, None, :past], totals - 1, totals[0])
    attributes = {"domain": "com.microsoft", "num_heads": 2, "kv_num_heads": 1, "outputs": 3}

    def attend(real):
        scores = q.astype(real).reshape(2, -1, 8) @ k.astype(real).swapaxes(1, 2) / real(8**0.5)
        return [(softmax_rows(scores) @ v).reshape(q.shape), k[:, None], v[:, None]]

    assert_plain_agrees(attend(np.float64), *node, causal=0, **attributes)
    y, *cache = attend(np.float32)
    assert within_bound([y, *cache], *node, causal=0, **attributes)
    y[:, -1] = 0
    assert not within_bound([y, *cache], *node, causal=0, **attributes)
    with pytest.raises(AssayError, match="only if 'causal' is 0"):
        run(*node, **attributes)


def test_nothing_spreads_from_the_unused_rows_of_a_cache():
    given, attributes = prompt(np.float32, 3)
    want, notes = run_with_notes(OP, *positional(INPUTS, given), **attributes)
    assert notes == []
    given["past_key"] = given["past_value"] = np.full((1, 1, 8, 64), np.nan, np.float32)
    got, notes = run_with_notes(OP, *positional(INPUTS, given), **attributes)
    assert_same(got[0], want[0])
    assert [kind for kind, _, _ in notes] == ["unspecified"]
    assert bound_fault([got[0] * 0, *got[1:]], OP, *positional(INPUTS, given), **attributes)


@pytest.mark.parametrize(
    ("inputs", "settings", "message"),
    [
        ({"seqlens_k": np.array([7], np.int32)}, {}, "'past_key' holds 0"),
        ({"seqlens_k": np.array([2, 2], np.int32)}, {}, "2 elements for a batch of 1"),
        ({"position_ids": np.array([[2, 3, 4]])}, {}, "index 3 from 'position_ids' is out of range"),
        ({"head_sink": np.zeros(2, np.float32)}, {}, "'head_sink' has shape"),
        ({"attention_bias": np.zeros((1, 1, 3, 2), np.float32)}, {}, "a column for each of 3 tokens"),
        ({}, {"kv_num_heads": 2}, "hold 7 heads"),
        ({}, {"causal": 0}, "'causal' must be 1"),
        ({}, {"sliding_window_cache": 1}, "the cache's length of 0"),
        ({}, {"k_quant_type": "PER_TENSOR"}, "needs input 'k_scale'"),
        ({}, {"outputs": 4}, "'qk_output' to be 1 or 2"),
    ],
)
def test_bad_input_is_refused_with_its_cause(inputs, settings, message):
    given, attributes = prompt(np.float32, 3)
    with pytest.raises(AssayError, match=message):
        run(OP, *positional(INPUTS, given | inputs), **attributes | settings)
