"""onnxruntime's layer normalizations, and those of embeddings."""

import numpy as np
import pytest
from ml_dtypes import bfloat16
from one_node import assert_same, bound_fault, run, run_onnxruntime, run_with_notes
from vendor_operators import assert_plain_agrees, within_bound

from onnx_assay import AssayError

VENDOR = {"domain": "com.microsoft"}
EPSILON = 2.0**-10
each_type = pytest.mark.parametrize("dtype", [np.float32, np.float16])


def normalize(x, scale, bias=0, centred=True, epsilon=EPSILON, axes=-1):
    """The result, the mean and the inverse deviation. The statistics are at least float32."""
    wide = x.astype(np.promote_types(x.dtype, np.float32))
    mean = wide.mean(axes, keepdims=True) * centred
    inverse = 1 / np.sqrt(((wide - mean) ** 2).mean(axes, keepdims=True) + epsilon)
    return [((wide - mean) * inverse).astype(x.dtype) * scale + bias, mean, inverse]


def normals(seed, dtype, *shapes):
    rng = np.random.default_rng(seed)
    return [rng.normal(size=shape).astype(dtype) for shape in shapes]


@each_type
@pytest.mark.parametrize("axis", [-1, 1, 0])
def test_simplified(axis, dtype):
    x, scale = normals(axis + 1, dtype, (3, 4, 24), (3, 4, 24)[axis:])
    node, attributes = ("SimplifiedLayerNormalization", x, scale), {"axis": axis, "epsilon": EPSILON, "opset": 21}
    y, _, inverse = normalize(x.astype(np.float64), scale, centred=False, axes=tuple(range(axis % 3, 3)))
    assert_plain_agrees([y, inverse], *node, outputs=2, **attributes)
    assert within_bound(run_onnxruntime(*node, **attributes), *node, **attributes)
    assert not within_bound([y, inverse * 1.01], *node, outputs=2, **attributes)


@each_type
@pytest.mark.parametrize("centred", [True, False])
@pytest.mark.parametrize("seed", range(12))
def test_skip(seed, centred, dtype):
    shape = (2, 5, 48)
    x, skip, scale, beta, bias = normals(seed, dtype, shape, [shape, (1, 5, 48), (5, 48)][seed % 3], 48, 48, 48)
    beta, bias = beta if centred and seed & 1 else None, bias if seed & 2 else None
    op = "SkipLayerNormalization" if centred else "SkipSimplifiedLayerNormalization"
    node, attributes = (op, x, skip, scale, *[beta] * centred, bias), {"epsilon": EPSILON, **VENDOR}

    def plain(real, epsilon=EPSILON):
        total = x.astype(real) + (skip if bias is None else skip.astype(real) + bias)
        return [*normalize(total, scale, 0 if beta is None else beta, centred, epsilon), total]

    assert_plain_agrees(plain(np.float64), *node, outputs=4, **attributes)
    assert within_bound(plain(dtype), *node, outputs=4, **attributes)
    assert within_bound(run_onnxruntime(*node, **attributes), *node, **attributes)
    wrong_epsilon = EPSILON * (1.2 if dtype == np.float32 else 20)
    assert not within_bound(plain(np.float64, wrong_epsilon)[0], *node, **attributes)


def embedding_inputs(seed, dtype):
    rng = np.random.default_rng(seed)
    words, positions, segments, scale, bias = normals(seed, dtype, (11, 32), (7, 32), (2, 32), 32, 32)
    ids, kinds = rng.integers(0, 11, (3, 5), np.int32), rng.integers(0, 2, (3, 5), np.int32)
    mask = (np.arange(5) < rng.integers(0, 6, (3, 1))).astype(np.int32) if seed & 1 else None
    return [ids, kinds if seed & 2 else None, words, positions, segments if seed & 2 else None, scale, bias, mask]


def embed(ids, kinds, words, positions, segments, scale, bias, mask, position_ids=None):
    total = words[ids] + positions[np.arange(ids.shape[1]) if position_ids is None else position_ids]
    total = total if kinds is None else total + segments[kinds]
    return [normalize(total, scale, bias)[0], np.zeros(len(ids)) if mask is None else mask.sum(1), total]


@each_type
@pytest.mark.parametrize("seed", range(12))
def test_embedding(seed, dtype):
    inputs = embedding_inputs(seed, dtype)
    if seed >= 4:
        inputs.append(np.random.default_rng(seed).integers(0, 7, (3 if seed >= 8 else 1, 5), np.int32))
    node, attributes = ("EmbedLayerNormalization", *inputs), {"epsilon": EPSILON, "outputs": 3, **VENDOR}
    want = embed(*(x.astype(np.float64) if x is not None and x.dtype == dtype else x for x in inputs))
    assert_plain_agrees(want, *node, **attributes)
    assert within_bound(embed(*inputs), *node, **attributes)
    assert dtype == np.float16 or within_bound(run_onnxruntime(*node, **attributes), *node, **attributes)
    assert not within_bound([want[0] * (1 + 40 * float(np.finfo(dtype).eps)), *want[1:]], *node, **attributes)
    assert not within_bound([want[0], want[1] + 1, want[2]], *node, **attributes)


@pytest.mark.parametrize("stored", [np.uint8, np.int8])
@pytest.mark.parametrize("seed", range(4))
def test_quantized_embedding(seed, stored):
    ids, kinds, *tables, mask = embedding_inputs(seed, np.float32)
    middle = 128 * (stored == np.uint8)
    codes, scales, zeros, reals = ([None] * 5 for _ in range(4))
    for i, table in enumerate(tables):
        if table is not None:
            scales[i], zeros[i] = np.array(0.04 + i / 100, np.float32), np.array(middle + i - 2, stored)
            codes[i] = (np.rint(table / scales[i]) + zeros[i]).astype(stored)
            reals[i] = (codes[i].astype(np.float64) - zeros[i]) * scales[i]
    node = ("QEmbedLayerNormalization", ids, kinds, *codes, mask, *scales, *zeros)
    attributes = {"epsilon": EPSILON, "outputs": 2, **VENDOR}
    y, lengths, _ = embed(ids, kinds, *reals, mask)
    assert_plain_agrees([y, lengths], *node, **attributes)
    assert within_bound(run_onnxruntime(*node, **attributes), *node, **attributes)
    assert not within_bound([y * (1 + 1e-5), lengths], *node, **attributes)


def test_the_mask_index_of_left_padding_counts_the_words():
    inputs = embedding_inputs(0, np.float32)
    inputs[7] = np.array([[0, 0, 1, 1, 1], [1, 1, 0, 0, 0], [1, 0, 1, 1, 1]], np.int32)
    (_, lengths), notes = run_with_notes("EmbedLayerNormalization", *inputs, outputs=2, **VENDOR)
    assert_same(lengths, np.array([3, 2, 4], np.int32))
    assert [kind for kind, _, _ in notes] == ["unspecified"]


@pytest.mark.parametrize(
    ("ids", "message"),
    [([[11]], "index 11 from 'input_ids'"), ([[-1]], "index -1 from 'input_ids'"), ([[0] * 8], "only 7 position")],
)
def test_an_embedding_that_does_not_exist_is_refused(ids, message):
    with pytest.raises(AssayError, match=message):
        run("EmbedLayerNormalization", np.array(ids, np.int32), *embedding_inputs(0, np.float32)[1:], **VENDOR)


@pytest.mark.parametrize("dtype", [np.float32, np.float16, bfloat16])
@pytest.mark.parametrize("width", [8, 100, 4096])
@pytest.mark.parametrize("op", ["LayerNormalization", "RMSNormalization"])
def test_a_bfloat16_stash_is_still_judged(op, width, dtype):
    x, scale = normals(width, dtype, (6, width), width)

    def mean(values):
        return values.astype(np.float32).mean(-1, keepdims=True).astype(bfloat16)

    stashed = x.astype(bfloat16)
    centre = mean(stashed) * bfloat16(op == "LayerNormalization")
    y = ((stashed - centre) / np.sqrt(mean(stashed * stashed) - centre * centre + bfloat16(1e-5))).astype(dtype) * scale
    assert bound_fault(y, op, x, scale, stash_type=16) is None
    assert bound_fault(y * dtype(0), op, x, scale, stash_type=16)
    assert bound_fault(y * dtype(1.25), op, x, scale, stash_type=16)
