"""MultiHeadAttention, Attention, QAttention and RotaryEmbedding of com.microsoft."""

import numpy as np
import pytest
from one_node import assert_same, bound_fault, run, run_onnxruntime
from vendor_operators import assert_plain_agrees, positional, rotate, softmax_rows, within_bound

from onnx_assay import AssayError

VENDOR = {"domain": "com.microsoft"}
INPUTS = {
    "MultiHeadAttention": "query key value bias mask attention_bias past_key past_value past_length beams",
    "Attention": "input weights bias mask past attention_bias past_length",
    "QAttention": "input weights bias input_scale weight_scale mask input_zero weight_zero past",
}
each_operator = pytest.mark.parametrize("op", INPUTS)


def projections(op, x, attributes, real):
    """Queries, keys and values, each [batch, heads, length, size]."""
    heads = attributes["num_heads"]
    if op == "MultiHeadAttention":
        parts = [x[name] for name in ("query", "key", "value") if name in x]
        if parts[-1].ndim == 5:
            parts[-1:] = [part.reshape(*part.shape[:2], -1) for part in np.moveaxis(parts[-1], 3, 0)]
        for i, part in enumerate(parts):
            if "bias" in x and part.ndim == 3:
                parts[i] = part + x["bias"][i * parts[0].shape[2] :][: part.shape[2]]
    else:
        if op == "Attention":
            product = (x["input"] @ x["weights"]).astype(real)
        else:
            sums = (x["input"].astype(int) - x.get("input_zero", 0)) @ (
                x["weights"].astype(int) - x.get("weight_zero", 0)
            )
            product = (sums * (x["input_scale"] * x["weight_scale"])).astype(real)
        sizes = attributes.get("qkv_hidden_sizes", [product.shape[2] // 3] * 3)
        parts = np.split(product + x.get("bias", 0), np.cumsum(sizes[:2]), 2)
    return [part if part.ndim == 4 else part.reshape(*part.shape[:2], heads, -1).swapaxes(1, 2) for part in parts]


def visible(mask, batch, queries, past, keys):
    if mask.ndim == 1:
        start = mask[batch:, None] if len(mask) == 2 * batch else 0
        mask = (np.arange(keys) >= start) & (np.arange(keys) < mask[:batch, None])
    if mask.ndim == 4:
        mask = mask[:, 0, past : past + queries, :keys]
    return (mask > 0).reshape(batch, 1, -1, keys)


def plain(op, given, attributes, real=np.float64):
    x = {name: value.astype(real) if value.dtype.kind == "f" else value for name, value in given.items()}
    q, k, v = projections(op, x, attributes, real)
    batch, _, length, size = q.shape
    caches = list(x["past"]) if "past" in x else [x.get("past_key", k[:, :, :0]), x.get("past_value", v[:, :, :0])]
    past = int(x["past_length"][0]) if "past_length" in x else caches[0].shape[2]
    if attributes.get("do_rotary"):
        count, wide = attributes.get("rotary_embedding_dim", size), np.promote_types(real, np.float32)
        angles = np.arange(past, past + length, dtype=wide)[:, None] / 10000 ** (np.arange(0, count, 2, wide) / count)
        q, k = (rotate(part, np.cos(angles).astype(real), np.sin(angles).astype(real), False) for part in (q, k))
    total = past + k.shape[2]
    present = [np.concatenate([c[:, :, :past], n, c[:, :, total:]], 2) for c, n in zip(caches, (k, v), strict=True)]
    k, v = (part[:, :, :total].copy() for part in present)
    if "beams" in x:
        for (group, beam, token), source in np.ndenumerate(x["beams"][..., :past]):
            first = group * x["beams"].shape[1]
            for part, cache in zip((k, v), caches, strict=True):
                part[first + beam, :, token] = cache[first + source, :, token]
    scores = q @ k.swapaxes(2, 3) * real(attributes.get("scale", size**-0.5)) + x.get("attention_bias", 0)
    if "mask" in x:
        filtered = real(attributes.get("mask_filter_value", -10000))
        scores = scores + np.where(visible(x["mask"], batch, length, past, total), real(0), filtered)
    hidden = np.broadcast_to(~np.tri(length, total, past, bool) & bool(attributes.get("unidirectional")), scores.shape)
    y = (softmax_rows(np.where(hidden, real(-np.inf), scores)) @ v).swapaxes(1, 2).reshape(batch, length, -1)
    if op == "MultiHeadAttention":
        return [y, *present, np.ma.array(scores, mask=hidden)][: attributes["outputs"]]
    return [y, np.stack(present)] if attributes["outputs"] == 2 else [y]


def draw(op, seed, dtype=np.float32, gpu=True):
    """`gpu` admits the forms that onnxruntime's CPU kernels lack."""
    rng = np.random.default_rng(seed)

    def normal(*shape, spread=1.0):
        return (rng.normal(size=shape) * spread).astype(dtype)

    def chance(share=0.4):
        return rng.random() < share

    batch, heads, length, size = (int(rng.integers(1, top)) for top in (4, 4, 6, 5))
    size, past = 4 * size, int(rng.integers(1, 5)) * chance()
    value_size = 6 if not past and op != "QAttention" and chance(0.3) else size
    widths, added = [heads * size, heads * size, heads * value_size], length
    room = past + length + 2 if past and gpu and op != "QAttention" and chance() else past
    attributes = {"num_heads": heads, "outputs": 1, **VENDOR}
    given = {"past_length": np.array([past], np.int32)} if room > past else {}
    if op == "MultiHeadAttention":
        form = rng.choice(["apart", "cached", "packed kv", "packed qkv"][: 4 if gpu and value_size == size else 2])
        added = 7 if not past and form != "packed qkv" and chance() else length
        given["query"] = normal(batch, length, widths[0])
        if form == "packed qkv":
            given["query"] = normal(batch, length, heads, 3, size)
        elif form == "packed kv":
            given["key"] = normal(batch, added, heads, 2, size)
        elif form == "cached" and not past and (gpu or value_size == size):
            given |= {"key": normal(batch, heads, added, size), "value": normal(batch, heads, added, value_size)}
        else:
            given |= {"key": normal(batch, added, widths[1]), "value": normal(batch, added, widths[2])}
        if past:
            given |= {name: normal(batch, heads, room, size) for name in ("past_key", "past_value")}
        if room > past and chance(0.7):
            given["beams"] = rng.integers(0, batch, (1, batch, room), np.int32)
        attributes["outputs"] = 4 if gpu and chance() else 3 if past or chance() else 1
    else:
        given |= {"input": normal(batch, length, 24), "weights": normal(24, sum(widths), spread=0.2)}
        if value_size != size:
            attributes["qkv_hidden_sizes"] = widths
        elif past or chance():
            attributes["outputs"] = 2
        if past:
            given["past"] = normal(2, batch, heads, room, size)
            attributes["past_present_share_buffer"] = int(room > past)
        if gpu and chance():
            attributes |= {"do_rotary": 1} | ({"rotary_embedding_dim": 4} if op == "Attention" and chance() else {})
    if op == "QAttention":
        # Weights of 7 bits, since onnxruntime's sums of two 8-bit products saturate on some processors.
        stored, columns = rng.choice([np.uint8, np.int8]), (sum(widths),) * chance()
        middle = 64 * (stored == np.uint8)
        given["input"], given["input_scale"] = (
            rng.integers(0, 256, (batch, length, 24), np.uint8),
            np.array(0.01, dtype),
        )
        given["weights"] = (rng.integers(-64, 64, (24, sum(widths))) + middle).astype(stored)
        given["weight_scale"] = np.array(rng.uniform(0.002, 0.006, columns), dtype)
        if chance(0.8):
            given["input_zero"] = np.array(120, np.uint8)
            given["weight_zero"] = np.array(rng.integers(-5, 5, columns) + middle, stored)
    if chance(0.6) or op == "QAttention" or (op == "Attention" and not gpu):
        given["bias"] = normal(sum(widths))
    total = past + added
    ends = rng.integers(1, total + 1, batch)
    masks = [ends, rng.integers(0, 2, (batch, total)), rng.integers(0, 2, (batch, length, total))]
    masks += [np.r_[ends, np.arange(batch + 1) * length, np.arange(batch + 1) * total]]
    if op != "MultiHeadAttention":
        masks += [np.r_[ends, ends // 2]] + [rng.integers(0, 2, (batch, 1, total + 1, total + 1))] * gpu
    if chance(0.7):
        given["mask"] = masks[rng.integers(len(masks))].astype(np.int32)
    if op != "QAttention" and (gpu or "past" not in given) and chance():
        given["attention_bias"] = normal(rng.choice([1, batch]), rng.choice([1, heads]), length, total)
    for name, value in (("scale", 0.375), ("mask_filter_value", -3.0), ("unidirectional", int(added == length))):
        if chance():
            attributes[name] = value
    return given, attributes


@each_operator
@pytest.mark.parametrize("seed", range(40))
def test_it_agrees_with_a_plain_implementation(op, seed):
    given, attributes = draw(op, seed)
    assert_plain_agrees(plain(op, given, attributes), op, *positional(INPUTS[op], given), **attributes)


@each_operator
@pytest.mark.parametrize("seed", range(25))
def test_onnxruntime_is_within_the_bound(op, seed):
    given, attributes = draw(op, seed, gpu=False)
    node = (op, *positional(INPUTS[op], given))
    assert bound_fault(run_onnxruntime(*node, **attributes), *node, **attributes) is None


@each_operator
@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize("seed", range(12))
def test_a_backend_that_rounds_every_step_passes(op, seed, dtype):
    given, attributes = draw(op, seed, dtype)
    assert within_bound(plain(op, given, attributes, dtype), op, *positional(INPUTS[op], given), **attributes)


@pytest.mark.parametrize(("dtype", "slip"), [(np.float32, 3e-5), (np.float16, 3e-2)])
def test_small_faults_in_an_encoder_layer_are_caught(dtype, slip):
    rng = np.random.default_rng(0)
    given = {"input": rng.normal(size=(2, 24, 128)), "weights": rng.normal(size=(128, 384)) / 11}
    given = {name: value.astype(dtype) for name, value in given.items()} | {"mask": np.array([24, 9], np.int32)}
    attributes = {"num_heads": 4, "outputs": 1, **VENDOR}

    def passes(inputs, settings, real=np.float64):
        got = plain("Attention", given | inputs, attributes | settings, real)
        return within_bound(got, "Attention", *positional(INPUTS["Attention"], given), **attributes)

    assert passes({}, {}, dtype)
    assert not passes({}, {"scale": (1 + slip) / np.sqrt(32)})
    assert not passes({"mask": np.array([24, 10])}, {})
    assert not passes({"input": given["input"] * 0}, {})


def test_a_mask_over_the_new_keys_leaves_the_past_in_view():
    x, past = np.ones((1, 2, 1), np.float32), np.full((1, 1, 1, 1), 4, np.float32)
    node = ("MultiHeadAttention", x * 0, x, x, None, np.array([[1, 0]], np.int32), None, past, past)
    assert_same(run(*node, num_heads=1, **VENDOR), x * 2.5)


@pytest.mark.parametrize(
    ("inputs", "settings", "message"),
    [
        ({"mask": np.ones(3, np.int32)}, {}, "a mask of 3 lengths does not fit a batch of 1"),
        ({"mask": np.ones((1, 3), np.int32)}, {}, "does not fit scores"),
        ({"bias": np.ones(4, np.float32)}, {}, "'bias' has shape"),
        ({}, {"qkv_hidden_sizes": [4, 4, 5]}, "cannot be split into queries"),
        ({}, {"num_heads": 3}, "cannot be split into 3 heads"),
        ({"past": np.ones((2, 1, 2, 3, 2), np.float32)}, {"past_present_share_buffer": 1}, "'past_sequence_length'"),
    ],
)
def test_bad_input_is_refused_with_its_cause(inputs, settings, message):
    given = {"input": np.ones((1, 2, 4), np.float32), "weights": np.ones((4, 12), np.float32)} | inputs
    with pytest.raises(AssayError, match=message):
        run("Attention", *positional(INPUTS["Attention"], given), **{"num_heads": 2} | settings, **VENDOR)


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize("seed", range(16))
def test_rotary_embedding(seed, dtype):
    rng = np.random.default_rng(seed)
    packed, partial, offset, interleaved = (seed >> bit & 1 for bit in range(4))
    x, (cos, sin) = rng.normal(size=(2, 3, 5, 8)).astype(dtype), rng.normal(size=(2, 9, 4 - partial)).astype(dtype)
    given = np.array([3]) if offset else rng.integers(0, 9, (2, 5))
    positions = (given + np.arange(5)[None] if offset else given)[:, None]

    def laid_out(heads):
        return heads.swapaxes(1, 2).reshape(2, 5, 24) if packed else heads

    node = ("RotaryEmbedding", laid_out(x), given, cos, sin)
    attributes = {"interleaved": interleaved, **VENDOR} | (
        {"num_heads": 3, "rotary_embedding_dim": 6} if partial else {}
    )
    want = laid_out(rotate(x.astype(np.float64), cos[positions], sin[positions], interleaved))
    assert_plain_agrees(want, *node, **attributes)
    assert within_bound(run_onnxruntime(*node, **attributes), *node, **attributes)
    assert within_bound(laid_out(rotate(x, cos[positions], sin[positions], interleaved)), *node, **attributes)
    assert not within_bound(want * (1 + 4 * float(np.finfo(dtype).eps)), *node, **attributes)
