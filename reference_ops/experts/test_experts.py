import numpy as np
import onnxruntime
import pytest
from ml_dtypes import bfloat16, float4_e2m1fn, float8_e4m3fn, float8_e8m0fnu
from one_node import assert_same, run, run_onnxruntime, run_with_notes
from vendor_operators import assert_plain_agrees, positional, softmax_rows, within_bound

from onnx_assay import AssayError

VENDOR = {"domain": "com.microsoft"}
INPUTS = {
    "MoE": "input router w1 b1 w2 b2 w3 b3",
    "QMoE": "input router w1 s1 b1 w2 s2 b2 w3 s3 b3 z1 z2 z3 router_weights g1 g2",
}
HAS_NEWER_FORMS = tuple(map(int, onnxruntime.__version__.split(".")[:2])) >= (1, 32)
each_operator = pytest.mark.parametrize("op", INPUTS)


def pack(codes, bits):
    """Along the last axis, from the low bits of each byte on."""
    stream = (codes[..., None] >> np.arange(bits) & 1).reshape(*codes.shape[:-1], -1)
    return np.packbits(stream.astype(np.uint8), -1, bitorder="little")


def integer_weights(rng, shape, dtype, bits, block, has_zero_points):
    """What is stored, by the first letter of its input's name, and the real weights."""
    codes, blocks = rng.integers(0, 1 << bits, shape), (*shape[:2], shape[2] // block if block else 1)
    scales = (rng.uniform(1, 2, blocks) / (3 << bits)).astype(dtype)
    zeros = rng.integers(0, 1 << bits, blocks) if has_zero_points else np.full(blocks, 1 << bits - 1)
    stored = {"w": pack(codes, bits), "s": scales if block else scales[..., 0]}
    if has_zero_points:
        stored["z"] = pack(zeros if block else zeros[..., 0], bits)
    return stored, (codes - zeros.repeat(block or shape[2], 2)) * scales.repeat(block or shape[2], 2).astype(float)


def floating_weights(rng, shape, kind, block, prepacked):
    whole = np.full(shape[0], 0.0625, np.float32) * (1 + np.arange(shape[0], dtype=np.float32))
    if kind == "fp8":
        codes = rng.normal(size=shape).astype(float8_e4m3fn)
        if not block:
            return {"w": codes, "g": whole}, codes.astype(float) * whole[:, None, None]
        scales = rng.uniform(0.1, 0.2, (shape[0], -(-shape[1] // block), -(-shape[2] // block))).astype(np.float32)
        spread = scales.repeat(block, 1).repeat(block, 2)[:, : shape[1], : shape[2]]
        return {"w": codes, "s": scales}, codes.astype(float) * spread
    codes, block = rng.integers(0, 16, shape, np.uint8), 16 if kind == "nvfp4" else 32
    scales = rng.uniform(0.2, 1, (*shape[:2], shape[2] // block))
    scales = scales.astype(float8_e4m3fn if kind == "nvfp4" else float8_e8m0fnu)
    packed = pack(codes, 4).reshape(shape[0], shape[2], -1) if prepacked else pack(codes.swapaxes(1, 2), 4)
    real = codes.view(float4_e2m1fn).astype(float) * scales.astype(float).repeat(block, 2) * whole[:, None, None]
    return {"w": packed, "s": scales, "g": whole}, real


def draw(op, seed, dtype=np.float32, gpu=True):
    """The inputs, the real weights and the attributes. `gpu` admits what onnxruntime's CPU kernels lack."""
    rng = np.random.default_rng(seed)

    def normal(*shape, spread=1.0):
        return (rng.normal(size=shape) * spread).astype(dtype)

    def chance(share=0.4):
        return rng.random() < share

    experts, width, inner = int(rng.integers(2, 6)), 32 * int(rng.integers(2, 4)), 32 * int(rng.integers(2, 5))
    given = {"input": normal(2, 3, width) if chance() else normal(6, width), "router": normal(6, experts)}
    activation = str(rng.choice(["relu", "gelu", "silu", "identity", "swiglu", "swiglu"] + ["relu2", "geglu"] * gpu))
    attributes = {"k": int(rng.integers(1, experts + 1)), "activation_type": activation, **VENDOR}
    attributes["normalize_routing_weights"] = int(chance())
    has_third = gpu and activation in ("silu", "swiglu") and chance()
    fused = activation.endswith("glu") and not has_third
    if fused:
        attributes["swiglu_fusion"] = 2 if gpu and chance() else 1
    if activation == "swiglu" and chance(0.7):
        attributes |= {"activation_alpha": 1.75, "activation_beta": 1.0, "swiglu_limit": 0.75}
        attributes |= {"swiglu_limit_after_activation": int(chance())} if gpu else {}
    if gpu and chance(0.2):
        attributes |= {"use_sparse_mixer": 1, "k": 2}
        given["router"] = (given["router"] / 20 + 3).astype(dtype) if dtype == np.float32 else given["router"]
    elif op == "QMoE" and chance(0.3):
        given["router_weights"] = abs(normal(6, experts))
    kind = str(rng.choice(["fp4", "nvfp4", "fp8", "wfp4afp8"])) if gpu and chance() else "int"
    bits = int(rng.choice([4, 8] + [2] * (gpu or HAS_NEWER_FORMS) + [3] * gpu))
    block, has_zero_points, prepacked = int(rng.choice([0, 16, 32])), chance(), kind == "nvfp4" and chance()
    if op == "QMoE":
        attributes |= {"expert_weight_bits": bits if kind == "int" else 8 if kind == "fp8" else 4}
        attributes |= {"block_size": block} if block and kind in ("int", "fp8") else {}
        attributes |= {"quant_type": kind, "weights_prepacked": int(prepacked)} if gpu else {}
    weights = {}
    for n in "123"[: 2 + has_third]:
        shape = (experts, width, inner) if n == "2" else (experts, inner * (1 + fused), width)
        if op == "MoE":
            weights[n] = normal(*shape, spread=0.2)
            stored = {"w": weights[n]}
        elif kind == "int":
            if n == "2" and gpu and chance(0.3):
                attributes["fc2_expert_weight_bits"] = 4
            own_bits = attributes.get(f"fc{n}_expert_weight_bits", bits)
            stored, weights[n] = integer_weights(rng, shape, dtype, own_bits, block, has_zero_points)
        else:
            stored, weights[n] = floating_weights(rng, shape, kind, block, prepacked)
        given |= {letter + n: value for letter, value in stored.items() if letter + n != "g3"}
        if chance():
            given[f"b{n}"] = normal(*shape[:2])
    return given, weights, attributes


def routes(op, scores, given_weights, attributes):
    """One token's experts and their weights."""
    order = np.argsort(scores, kind="stable")[::-1]
    chosen = order[: attributes["k"]]
    if attributes.get("use_sparse_mixer"):
        weights = []
        for i, expert in enumerate(chosen):
            left = scores[order[i:]]
            weights.append(softmax_rows(left[scores[expert] - left <= 0.02 * np.maximum(abs(left), left[0])])[0])
        return chosen, weights
    weights = (softmax_rows(scores) if given_weights is None else given_weights)[chosen]
    normalizes = attributes["normalize_routing_weights"] or (op == "QMoE" and given_weights is None)
    return chosen, weights / weights.sum() if normalizes else weights


def activate(gate, linear, attributes):
    real, kind = gate.dtype.type, attributes["activation_type"]
    if kind == "swiglu":
        alpha, beta = real(attributes.get("activation_alpha", 1)), real(attributes.get("activation_beta", 0))
        limit, late = real(attributes.get("swiglu_limit", np.inf)), attributes.get("swiglu_limit_after_activation")
        gate = gate if late else np.minimum(gate, limit)
        gate = gate / (real(1) + np.exp(-alpha * gate))
        return (np.minimum(gate, limit) if late else gate) * (np.clip(linear, -limit, limit).astype(real) + beta)
    if kind in ("gelu", "geglu"):
        gate = gate / real(2) * (real(1) + np.tanh(real(np.sqrt(2 / np.pi)) * (gate + real(0.044715) * gate**3)))
    elif kind == "silu":
        gate = gate / (real(1) + np.exp(-gate))
    elif kind != "identity":
        gate = np.maximum(gate, real(0)) ** (2 if kind == "relu2" else 1)
    return gate if linear is None else gate * linear


def plain(op, given, weights, attributes, real=np.float64):
    """One token at a time, with every intermediate in `real` but the routing weights."""
    wide = np.promote_types(real, np.float32)

    def project(n, expert, row):
        product = (weights[n][expert].astype(real).astype(wide) @ row.astype(wide)).astype(real)
        return product + given[f"b{n}"][expert].astype(real) if f"b{n}" in given else product

    rows = given["input"].reshape(len(given["router"]), -1).astype(real)
    y = np.zeros_like(rows)
    for token, row in enumerate(rows):
        given_weights = given["router_weights"][token].astype(wide) if "router_weights" in given else None
        for expert, share in zip(
            *routes(op, given["router"][token].astype(wide), given_weights, attributes), strict=True
        ):
            gate, linear = project("1", expert, row), project("3", expert, row) if "3" in weights else None
            if "swiglu_fusion" in attributes:
                gate, linear = gate.reshape(-1, 2).T if attributes["swiglu_fusion"] == 1 else gate.reshape(2, -1)
            y[token] += real(share) * project("2", expert, activate(gate, linear, attributes).astype(real))
    return y.reshape(given["input"].shape)


@each_operator
@pytest.mark.parametrize("seed", range(50))
def test_it_agrees_with_a_plain_implementation(op, seed):
    given, weights, attributes = draw(op, seed)
    assert_plain_agrees(plain(op, given, weights, attributes), op, *positional(INPUTS[op], given), **attributes)


@each_operator
@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize("seed", range(20))
def test_onnxruntime_is_within_the_bound(op, seed, dtype):
    if (op, dtype) == ("MoE", np.float16) and not HAS_NEWER_FORMS:
        pytest.skip("onnxruntime 1.26 gives wrong results for MoE in float16")
    given, _, attributes = draw(op, seed, dtype, gpu=False)
    node = (op, *positional(INPUTS[op], given))
    assert within_bound(run_onnxruntime(*node, **attributes), *node, **attributes)


@each_operator
@pytest.mark.filterwarnings("ignore:overflow encountered in exp")
@pytest.mark.parametrize(("dtype", "slip"), [(np.float32, 1e-4), (np.float16, 0.05), (bfloat16, 0.5)])
@pytest.mark.parametrize("seed", range(15))
def test_a_backend_that_rounds_every_step_passes_and_a_small_fault_fails(op, seed, dtype, slip):
    given, weights, attributes = draw(op, seed, dtype)
    node = (op, *positional(INPUTS[op], given))
    assert within_bound(plain(op, given, weights, attributes, dtype), *node, **attributes)
    int8_activations = attributes.get("expert_weight_bits") != 4 and "block_size" in attributes
    coarse = int8_activations or attributes.get("quant_type") == "wfp4afp8"
    assert not within_bound(plain(op, given, weights, attributes) * (0 if coarse else 1 + slip), *node, **attributes)


@pytest.mark.parametrize("bits", [4, 8])
def test_weights_in_the_order_of_the_cuda_provider(bits):
    rng, word = np.random.default_rng(0), 32 // bits
    codes, scales = rng.integers(0, 1 << bits, (2, 3, 128, 128)), np.full((3, 128, 2), 2.0**-bits / 4, np.float32)
    dealt = codes.reshape(-1, word // 2, 4, 2).swapaxes(1, 2)
    interleaved = dealt.reshape(-1, 16 // bits, 2, 64).swapaxes(1, 2)
    stored = pack(interleaved.reshape(-1, word // 2, 2).swapaxes(1, 2).reshape(codes.shape), bits)
    given = {"input": rng.normal(size=(5, 128)).astype(np.float32), "router": rng.random((5, 3), np.float32)}
    given |= {"w1": stored[0], "s1": scales, "w2": stored[1], "s2": scales}
    attributes = {"k": 1, "activation_type": "relu", "normalize_routing_weights": 1, **VENDOR}
    want = plain("QMoE", given, dict(zip("12", (codes - 2 ** (bits - 1)) * scales[0, 0, 0], strict=True)), attributes)
    node, attributes = ("QMoE", *positional(INPUTS["QMoE"], given)), attributes | {"expert_weight_bits": bits}
    assert_plain_agrees(want, *node, block_size=64, weights_prepacked=1, **attributes)
    assert [kind for kind, _, _ in run_with_notes(*node, block_size=64, **attributes)[1]] == ["unspecified"]
    assert not within_bound(want, *node, block_size=64, weights_prepacked=0, **attributes)


def markers(scores, **attributes):
    """A node whose result is the routing weights, since expert e always gives the unit vector e."""
    count = len(scores[0])
    none = np.zeros((count, count, count), np.float32)
    x, scores = np.zeros((len(scores), count), np.float32), np.array(scores, np.float32)
    return ("MoE", x, scores, none, None, none, np.eye(count, dtype=np.float32)), attributes | VENDOR


def test_of_equal_scores_the_last_is_chosen_with_a_note():
    node, attributes = markers([[1, 1, 1, 1]], k=2)
    y, notes = run_with_notes(*node, **attributes)
    assert_same(y, np.array([[0, 0, 0.25, 0.25]], np.float32))
    assert [kind for kind, _, _ in notes] == ["unspecified"]
    assert not within_bound(y * 0, *node, **attributes)


def test_only_a_token_whose_scores_nearly_tie_is_left_open():
    node, attributes = markers([[0.25, np.nextafter(np.float32(0.25), 1)], [1, 2]], normalize_routing_weights=1)
    assert within_bound(np.array([[1, 0], [0, 1]]), *node, **attributes)
    assert not within_bound(np.array([[0, 1], [1, 0]]), *node, **attributes)


def test_older_models_name_the_axes_of_the_weights_the_other_way_round():
    given, weights, attributes = draw("MoE", 1, gpu=False)
    want = plain("MoE", given, weights, attributes)
    given |= {name: given[name].reshape(given[name].swapaxes(1, 2).shape) for name in ("w1", "w2")}
    y, notes = run_with_notes("MoE", *positional(INPUTS["MoE"], given), **attributes)
    assert_same(y, want.astype(np.float32), atol=1e-6)
    assert "deviation" in [kind for kind, _, _ in notes]


@pytest.mark.parametrize(
    ("op", "inputs", "settings", "message"),
    [
        ("MoE", {}, {"k": 9}, "'k' is 9"),
        ("MoE", {}, {"activation_type": "tanh"}, "'activation_type' is 'tanh'"),
        ("MoE", {"router": np.ones((5, 2), np.float32)}, {}, "'router_probs' has shape"),
        ("MoE", {"b2": np.ones((1, 1), np.float32)}, {}, "'fc2_experts_bias' has shape"),
        ("QMoE", {}, {"expert_weight_bits": 5}, "not 5"),
        ("QMoE", {"s1": np.ones((1, 1), np.float32)}, {}, "'fc1_scales' has shape"),
        ("QMoE", {"z2": np.ones((1, 1), np.uint8)}, {}, "'fc2_zero_points' has shape"),
    ],
)
def test_bad_input_is_refused_with_its_cause(op, inputs, settings, message):
    given, _, attributes = draw(op, 0, gpu=False)
    with pytest.raises(AssayError, match=message):
        run(op, *positional(INPUTS[op], given | inputs), **attributes | settings)


def test_equal_errors_of_the_first_projection_add_up_in_the_second():
    x, first, second = (np.full(shape, 0.1, np.float32) for shape in [(4, 1024), (1, 16, 1024), (1, 1024, 16)])
    hidden = np.cumsum(x[0] * first[0, 0])[-1]
    y = np.full(x.shape, np.cumsum(hidden * second[0, 0])[-1])
    assert within_bound(y, "MoE", x, x[:, :1], first, None, second, **VENDOR)
