from statistics import NormalDist

import ml_dtypes
import numpy as np
import onnx
import onnxruntime
import pytest
from one_node import assert_same, bound_fault, model_of, run, run_onnxruntime

from onnx_assay.errors import AssayError

VENDOR = {"domain": "com.microsoft"}


def pack(codes, bits):
    """Along the last axis, low bits first."""
    planes = codes.astype(np.uint8)[..., None] >> np.arange(bits, dtype=np.uint8) & 1
    return np.packbits(planes.reshape(*codes.shape[:-1], -1), axis=-1, bitorder="little")


class Projection:
    """A MatMulNBits node, and its weights [N, K] in float64."""

    def __init__(self, rng, k, n, bits=4, block=32, zeros=None, dtype=np.float32, scattered=False, bias=False):
        blocks = -(-k // block)
        self.codes = rng.integers(0, 2**bits, (n, blocks * block))
        scales = (rng.uniform(0.5, 2, (n, blocks)) * rng.choice([-1, 1], (n, blocks)) / 2**bits).astype(dtype)
        points, stored = np.full((n, blocks), 2 ** (bits - 1)), None
        if zeros == "packed":
            points = rng.integers(0, 2**bits, (n, blocks))
            stored = pack(points, bits)
        elif zeros == "real":
            stored = rng.uniform(0, 2**bits, (n, blocks)).astype(dtype)
            points = stored.astype(np.float64)
        group = np.arange(k) // block
        if scattered:
            group = rng.permutation(group)
        self.scales, self.points = scales.astype(np.float64)[:, group], points[:, group]
        self.weights = (self.codes[:, :k] - self.points) * self.scales
        self.bias = rng.normal(size=n).astype(dtype) if bias else None
        packed = pack(self.codes.reshape(n, blocks, block), bits)
        self.inputs = [packed, scales, stored, group.astype(np.int32) if scattered else None, self.bias]
        self.attributes = {"K": k, "N": n, "bits": bits, "block_size": block, **VENDOR}

    def exact(self, a):
        return a.astype(np.float64) @ self.weights.T + (0 if self.bias is None else self.bias.astype(np.float64))

    def run(self, a, runner=run, **more):
        return runner("MatMulNBits", a, *self.inputs, **self.attributes, **more)

    def fault(self, got, a, **more):
        return bound_fault(got.astype(a.dtype), "MatMulNBits", a, *self.inputs, **self.attributes, **more)


@pytest.mark.parametrize("seed", range(42))
def test_n_bits_equals_the_product_with_unpacked_weights(seed):
    rng = np.random.default_rng(seed)
    dtype = [np.float32, np.float16, ml_dtypes.bfloat16][rng.integers(3)]
    k, block, zeros = int(rng.integers(1, 700)), 16 << int(rng.integers(6)), [None, "packed", "real"][seed % 3]
    node = Projection(rng, k, int(rng.integers(1, 40)), 2 + seed % 7, block, zeros, dtype, seed % 5 == 0, seed % 4 == 0)
    a = rng.normal(size=[(k,), (1, k), (2, 3, k), (0, k)][rng.integers(4)]).astype(dtype)
    assert_same(node.run(a, precision="double"), node.exact(a), rtol=1e-12, atol=1e-11)
    assert node.run(a).dtype == dtype


def run_with_constant_weights(op, *inputs, **rest):
    """onnxruntime takes its fast paths, and heeds `accuracy_level`, only for initializers."""
    model, feeds = model_of(op, *inputs, **rest)
    model.graph.initializer.extend(onnx.numpy_helper.from_array(feeds.pop(name), name) for name in list(feeds)[1:])
    del model.graph.input[1:]
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, feeds)[0]


@pytest.mark.parametrize("seed", range(40))
def test_onnxruntime_lies_within_the_bound_and_zeros_do_not(seed):
    rng = np.random.default_rng(seed)
    bits, dtype = [4, 8, 4, 2][seed % 4], [np.float32, np.float16][rng.integers(1 if seed % 4 == 3 else 2)]
    zeros = [None, "packed", "real"][rng.integers(3 if bits == 4 else 2)]
    k = int(rng.integers(2, 12)) * 32 - (5 if seed % 3 == 0 else 0)
    node = Projection(rng, k, 24, bits, 16 << int(rng.integers(4)), zeros, dtype, bias=seed % 2 == 0)
    a = (rng.normal(size=(rng.choice([1, 7]), k)) + rng.choice([0, 3])).astype(dtype)
    got = node.run(a, run_with_constant_weights, accuracy_level=seed % 5)
    assert node.fault(got, a, accuracy_level=seed % 5) is None
    assert node.fault(np.zeros_like(got), a, accuracy_level=seed % 5)


def in_blocks(a, largest, block=32):
    blocks = a.astype(np.float64).reshape(len(a), -1, block)
    step = np.abs(blocks).max(-1, keepdims=True) / largest
    return (np.rint(blocks / step) * step).reshape(a.shape)


def test_the_bound_follows_the_accuracy_level():
    rng = np.random.default_rng(0)
    node, a = Projection(rng, 512, 64), rng.normal(size=(8, 512)).astype(np.float32)
    coarser = [a, a, a.astype(np.float16), a.astype(ml_dtypes.bfloat16), in_blocks(a, 127), in_blocks(a, 31)]
    for level in range(5):
        passed = [node.fault(node.exact(left), a, accuracy_level=level) is None for left in coarser]
        assert passed == [i <= max(level, 1) for i in range(6)]
    assert node.fault(node.exact(in_blocks(a, 127, block=128)), a, accuracy_level=4) is None
    assert node.fault(node.exact(a * (np.arange(512) < 511)), a, accuracy_level=4)


def test_an_outlier_does_not_excuse_more_than_the_loss_of_its_neighbours():
    rng = np.random.default_rng(0)
    node, a = Projection(rng, 128, 64), rng.normal(size=(4, 128)).astype(np.float32)
    a[:, 0], node.inputs[0][:, 0, 0], node.weights[:, :2] = 3000, 0x88, 0
    assert node.fault(node.exact(in_blocks(a, 127, block=128)), a, accuracy_level=4) is None
    assert node.fault(node.exact(a) * 4, a, accuracy_level=4)


def test_int8_may_lose_every_small_value_beside_an_outlier():
    rng = np.random.default_rng(0)
    node, a = Projection(rng, 256, 64), np.full((4, 256), 0.003, np.float32)
    node.inputs[:2] = np.full_like(node.inputs[0], 0xFF), np.ones_like(node.inputs[1])
    node.weights[:] = 7
    a[:, ::32] = [1, -1] * 4
    assert node.fault(node.exact(in_blocks(a, 127)), a, accuracy_level=4) is None


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize("offset", [0, 2])
def test_honest_ways_to_dequantize_pass_and_small_faults_fail(dtype, offset):
    rng = np.random.default_rng(1)
    node, a = Projection(rng, 256, 48, zeros="packed", dtype=dtype), (rng.normal(size=(6, 256)) + offset).astype(dtype)
    left, shift = a.astype(np.float32), (node.points * node.scales).astype(dtype)
    scaled = (node.codes * node.scales).astype(np.float32)
    assert node.fault(left @ node.weights.astype(dtype).astype(np.float32).T, a) is None
    assert node.fault(left @ (scaled - shift).astype(dtype).astype(np.float32).T, a) is None
    assert node.fault(left @ scaled.T - left @ shift.astype(np.float32).T, a) is None
    assert node.fault(left[:, 1:] @ node.weights[:, 1:].T, a)
    assert node.fault(node.exact(a) * (1.0003 if dtype == np.float32 else 1.02), a)


@pytest.mark.parametrize("is_constant", [False, True])
def test_a_float16_accumulator_passes_only_if_it_is_declared(is_constant):
    rng = np.random.default_rng(0)
    node, a = Projection(rng, 1024, 32, dtype=np.float16), rng.normal(size=(2, 1024)).astype(np.float16)
    if is_constant:
        node.inputs[:2] = np.full_like(node.inputs[0], 0xDD), np.full_like(node.inputs[1], 0.0137)
        node.weights[:], a[:] = 5 * float(np.float16(0.0137)), 0.3
    sums = np.add.accumulate((a[:, None] * node.weights).astype(np.float16), axis=-1)[..., -1]
    assert node.fault(sums, a, accumulator="float16") is None
    assert node.fault(sums, a)


@pytest.mark.parametrize("bits", [4, 8])
@pytest.mark.parametrize("layout", [1, 2])
def test_weights_prepacked_for_cuda(bits, layout):
    rng = np.random.default_rng(0)
    node, a = Projection(rng, 192, 16, bits, 64), rng.normal(size=(2, 192)).astype(np.float32)
    word = 32 // bits
    codes = node.codes.reshape(16, -1, word // 2, 4, 2).transpose(0, 1, 3, 2, 4)
    if layout == 1:
        codes = codes.reshape(-1, 16 // bits, 3, 64).transpose(0, 2, 1, 3)
    codes = codes.reshape(-1, word // 2, 2).transpose(0, 2, 1)
    node.inputs[0] = pack(codes.reshape(16, 3, 64), bits)
    assert_same(node.run(a, weight_prepacked=layout, precision="double"), node.exact(a), atol=1e-12)


def test_empty_weights_leave_the_bias():
    node, a = Projection(np.random.default_rng(0), 32, 3, bias=True), np.full((2, 32), np.nan, np.float32)
    node.inputs[:2] = np.zeros((0, 1, 16), np.uint8), np.zeros(0, np.float32)
    assert_same(node.run(a), np.stack([node.bias] * 2))


@pytest.mark.parametrize(
    ("position", "value", "message"),
    [
        (0, np.zeros((3, 2, 15), np.uint8), "'B' has shape"),
        (1, np.zeros((2, 3), np.float32), "'scales' has shape"),
        (2, np.zeros((3, 2), np.uint8), "'zero_points' has shape"),
        (3, np.full(64, 2, np.int32), "block 2, but there are 2 blocks"),
        (4, np.zeros(2, np.float32), "'bias' has shape"),
    ],
)
def test_inputs_that_do_not_fit_are_refused(position, value, message):
    node = Projection(np.random.default_rng(0), 64, 3)
    node.inputs[position] = value
    with pytest.raises(AssayError, match=message):
        node.run(np.ones((1, 64), np.float32))


def bnb_levels(quant_type):
    if quant_type == 0:
        return np.outer([1, -1], [0, 0.0625, 8, 12, 4, 6, 2, 3]).ravel() / 12
    # Evenly spaced quantiles of the normal distribution, as the QLoRA paper defines them.
    half = [np.array([NormalDist().inv_cdf(p) for p in np.linspace(0.5, 0.9677083, count)]) for count in (8, 9)]
    return np.concatenate([-half[0][::-1], half[1][1:]]) / half[1][-1]


@pytest.mark.parametrize("seed", range(12))
def test_bnb4(seed):
    rng = np.random.default_rng(seed)
    k, n, block, transposed = int(rng.integers(1, 300)), int(rng.integers(1, 20)), 16 << seed % 5, seed % 3 > 0
    packed = rng.integers(0, 256, (n * k + 1) // 2, np.uint8)
    absmax = rng.uniform(0.5, 2, -(-n * k // block)).astype(np.float32)
    codes = np.stack([packed >> 4, packed & 15], 1).ravel()[: n * k]
    weights = (bnb_levels(seed % 2)[codes] * absmax.repeat(block)[: n * k]).reshape(n, k)
    a = rng.normal(size=(2, 3, k if transposed else n)).astype(np.float32)
    node = "MatMulBnb4", a, packed, absmax
    attributes = {"K": k, "N": n, "block_size": block, "quant_type": seed % 2, "transB": int(transposed), **VENDOR}
    got = run(*node, **attributes)
    assert_same(got, (a @ (weights.T if transposed else weights)).astype(np.float32), atol=3e-5)
    assert bound_fault(got * np.float32(1.001), *node, **attributes)
    if transposed:  # onnxruntime's CPU kernel always transposes
        assert bound_fault(run_onnxruntime(*node, **attributes), *node, **attributes) is None


@pytest.mark.parametrize("seed", range(30))
def test_gather_from_elements_of_any_type(seed):
    rng = np.random.default_rng(seed)
    code_type = [ml_dtypes.int4, ml_dtypes.uint4, ml_dtypes.float8_e4m3fn, ml_dtypes.float4_e2m1fn][seed % 4]
    has_real_codes, dtype = seed % 4 > 1, [np.float32, np.float16, ml_dtypes.bfloat16][seed % 3]
    shape = rng.integers(1, 40, rng.integers(1, 4))
    gather_axis, axis = (int(i) for i in rng.integers(-len(shape), len(shape), 2))
    block = 0 if has_real_codes and seed % 5 == 0 else 16
    blocks = np.where(rng.random(len(shape)) < 0.3 * has_real_codes, 1, shape)
    blocks[axis] = -(-shape[axis] // (block or shape[axis]))
    data, scales = rng.integers(0, 7, shape).astype(code_type), rng.normal(size=blocks).astype(dtype)
    zeros = None if has_real_codes or seed % 3 == 0 else rng.integers(0, 7, blocks).astype(code_type)

    def spread(parameter):
        return np.take(parameter.astype(np.float64), np.arange(shape[axis]) // (block or shape[axis]), axis)

    table = (data.astype(np.float64) - (0 if zeros is None else spread(zeros))) * spread(scales)
    indices = np.asarray(rng.integers(-shape[gather_axis], shape[gather_axis], [(), (3,), (2, 2)][seed % 3]))
    attributes = {"gather_axis": gather_axis, "quantize_axis": axis, "block_size": block, **VENDOR}
    got = run("GatherBlockQuantized", data, indices, scales, zeros, **attributes)
    assert_same(got, np.take(table, indices, gather_axis).astype(dtype))


@pytest.mark.parametrize("bits", [2, 4, 8])
@pytest.mark.parametrize("has_zeros", [False, True])
def test_gather_from_packed_bytes(bits, has_zeros):
    rng = np.random.default_rng(bits)
    codes, points = rng.integers(0, 2**bits, (5, 2, 80)), rng.integers(0, 2**bits, (5, 2, 3))
    scales, indices = rng.normal(size=(5, 2, 3)).astype(np.float32), np.int32([[4, -1], [0, 2]])
    shift = points.repeat(32, -1)[..., :80] if has_zeros else 2 ** (bits - 1)
    table = ((codes - shift) * scales.repeat(32, -1)[..., :80]).astype(np.float32)
    inputs = [pack(codes, bits), indices, scales, pack(points, bits) if has_zeros else None]
    attributes = {"bits": bits, "block_size": 32, "quantize_axis": 2, **VENDOR}
    assert_same(run("GatherBlockQuantized", *inputs, **attributes), table[indices])
    if bits > 2 and not has_zeros:
        assert_same(run_onnxruntime("GatherBlockQuantized", *inputs, **attributes), table[indices])
    inputs[1] = np.int64([5, 1, -6])
    assert_same(
        run("GatherBlockQuantized", *inputs, **attributes), table[[1] * 3] * np.float32([0, 1, 0])[:, None, None]
    )
