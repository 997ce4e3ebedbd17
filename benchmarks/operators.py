"""Each operator family on small and large inputs, beside PyTorch in float64, onnxruntime and onnx.reference.

Arguments choose workloads by part of their name.
"""

import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import onnxruntime
import torch
from common import best_seconds, print_heading, print_row
from one_node import model_of
from onnx.reference import ReferenceEvaluator
from torch.nn import functional

import onnx_assay

RANDOM = np.random.default_rng(0)
# onnx.reference would take minutes over the large form of these.
LOOPS_IN_PYTHON = {"ConvTranspose", "MaxPool", "AveragePool", "Resize", "ScatterElements", "TreeEnsembleRegressor"}
TYPES = {"float32": np.float32, "float16": np.float16, "int8": np.int8}


@dataclass
class Workload:
    name: str
    op: str
    inputs: list[Any]  # a tuple is the shape of a random tensor of the type under test
    pytorch: Callable[..., object] | None
    attributes: dict[str, Any] = field(default_factory=dict)
    types: tuple[str, ...] = ("float32", "float16")


def forest(trees: int, depth: int, features: int) -> dict[str, Any]:
    inner, count = 2**depth - 1, 2 ** (depth + 1) - 1
    nodes, tree = np.tile(np.arange(count), trees), np.repeat(np.arange(trees), count)
    leaf = nodes >= inner
    return {
        "domain": "ai.onnx.ml",
        "opset": 3,
        "n_targets": 1,
        "nodes_treeids": tree.tolist(),
        "nodes_nodeids": nodes.tolist(),
        "nodes_featureids": RANDOM.integers(0, features, len(nodes)).tolist(),
        "nodes_values": RANDOM.normal(size=len(nodes)).tolist(),
        "nodes_modes": np.where(leaf, "LEAF", "BRANCH_LEQ").tolist(),
        "nodes_truenodeids": np.where(leaf, 0, 2 * nodes + 1).tolist(),
        "nodes_falsenodeids": np.where(leaf, 0, 2 * nodes + 2).tolist(),
        "target_treeids": tree[leaf].tolist(),
        "target_nodeids": nodes[leaf].tolist(),
        "target_ids": [0] * int(leaf.sum()),
        "target_weights": RANDOM.normal(size=int(leaf.sum())).tolist(),
    }


def workloads(large: bool) -> Iterator[Workload]:
    n, c, s = (1024, 64, 56) if large else (16, 4, 8)
    matrix, image, every = (n, n), (1, c, s, s), tuple(TYPES)
    one, rows = np.float32(0.05), RANDOM.integers(0, n, n)
    cells = RANDOM.integers(0, n, matrix)
    heads = (1, 8, n // 4, 64)
    W = Workload
    yield W("Add", "Add", [matrix, (n,)], torch.add, types=every)
    yield W("Relu", "Relu", [matrix], torch.relu, types=every)
    yield W("Where", "Where", [cells % 2 == 0, matrix, matrix], torch.where, types=every)
    yield W("Gelu", "Gelu", [matrix], functional.gelu)
    yield W("Sigmoid", "Sigmoid", [matrix], torch.sigmoid)
    yield W("Tanh", "Tanh", [matrix], torch.tanh)
    yield W("Erf", "Erf", [matrix], torch.erf)
    yield W("Exp", "Exp", [matrix], torch.exp)
    yield W("Cast", "Cast", [matrix], lambda x: x.to(torch.int32), {"to": 6}, every)
    yield W("MatMul", "MatMul", [matrix, matrix], torch.matmul)
    yield W("MatMul, batched", "MatMul", [(n // 4, 32, 32)] * 2, torch.matmul)
    yield W("MatMul, vector by matrix", "MatMul", [(2 * n,), (2 * n, 2 * n)], torch.matmul)
    yield W("MatMul, matrix by vector", "MatMul", [(2 * n, 2 * n), (2 * n,)], torch.matmul)
    yield W(
        "Einsum",
        "Einsum",
        [heads, heads],
        lambda a, b: torch.einsum("bhqd,bhkd->bhqk", a, b),
        {"equation": "bhqd,bhkd->bhqk"},
    )
    yield W("Attention", "Attention", [heads] * 3, functional.scaled_dot_product_attention, {"opset": 23})
    yield W("Conv", "Conv", [image, (c, c, 3, 3)], functional.conv2d)
    yield W(
        "Conv, depthwise", "Conv", [image, (c, 1, 5, 5)], lambda x, w: functional.conv2d(x, w, groups=c), {"group": c}
    )
    yield W(
        "Conv, grouped",
        "Conv",
        [image, (c, 4, 3, 3)],
        lambda x, w: functional.conv2d(x, w, groups=c // 4),
        {"group": c // 4},
    )
    yield W(
        "Conv, 1-D",
        "Conv",
        [(1, c, 4 * n), (c, c, 7)],
        lambda x, w: functional.conv1d(x, w, dilation=3),
        {"dilations": [3]},
    )
    yield W("Conv, 3-D", "Conv", [(1, c // 4, s // 2, s // 2, s // 2), (c // 2, c // 4, 3, 3, 3)], functional.conv3d)
    yield W(
        "ConvTranspose",
        "ConvTranspose",
        [image, (c, c // 2, 4, 4)],
        lambda x, w: functional.conv_transpose2d(x, w, stride=2),
        {"strides": [2, 2]},
    )
    yield W(
        "MaxPool",
        "MaxPool",
        [image],
        lambda x: functional.max_pool2d(x, 3, 2),
        {"kernel_shape": [3, 3], "strides": [2, 2]},
        every,
    )
    yield W("AveragePool", "AveragePool", [image], lambda x: functional.avg_pool2d(x, 3, 1), {"kernel_shape": [3, 3]})
    yield W("GlobalAveragePool", "GlobalAveragePool", [(1, 2 * n, 7, 7)], lambda x: x.mean((2, 3)))
    for mode, theirs in (("nearest", "nearest"), ("linear", "bilinear"), ("cubic", "bicubic")):
        yield W(
            f"Resize, {mode}",
            "Resize",
            [image, None, np.array([1, 1, 2, 2], np.float32)],
            lambda x, _, mode=theirs: functional.interpolate(x, scale_factor=2, mode=mode),
            {"mode": mode},
        )
    for axis in (0, 1):
        yield W(
            f"ReduceSum, axis {axis}", "ReduceSum", [matrix, np.array([axis], np.int64)], lambda x, _, a=axis: x.sum(a)
        )
        yield W(
            f"ReduceMax, axis {axis}",
            "ReduceMax",
            [matrix, np.array([axis], np.int64)],
            lambda x, _, a=axis: x.amax(a),
            types=every,
        )
        yield W(f"ArgMax, axis {axis}", "ArgMax", [matrix], lambda x, a=axis: x.argmax(a), {"axis": axis}, every)
        yield W(f"Softmax, axis {axis}", "Softmax", [matrix], lambda x, a=axis: x.softmax(a), {"axis": axis})
        yield W(f"CumSum, axis {axis}", "CumSum", [matrix, np.int64(axis)], lambda x, _, a=axis: x.cumsum(a))
        yield W(
            f"Gather, axis {axis}",
            "Gather",
            [matrix, rows],
            lambda x, i, a=axis: x.index_select(a, i),
            {"axis": axis},
            every,
        )
        yield W(
            f"Concat, axis {axis}",
            "Concat",
            [matrix, matrix],
            lambda x, y, a=axis: torch.cat([x, y], a),
            {"axis": axis},
            every,
        )
    yield W(
        "LayerNormalization",
        "LayerNormalization",
        [matrix, (n,), (n,)],
        lambda x, g, b: functional.layer_norm(x, (n,), g, b),
    )
    yield W(
        "BatchNormalization",
        "BatchNormalization",
        [image, *[np.ones(c, np.float32)] * 4],
        lambda x, g, b, m, v: functional.batch_norm(x, m, v, g, b),
    )
    yield W("Transpose", "Transpose", [matrix], lambda x: x.t().contiguous(), types=every)
    yield W(
        "Transpose, channels last",
        "Transpose",
        [image],
        lambda x: x.permute(0, 2, 3, 1).contiguous(),
        {"perm": [0, 2, 3, 1]},
        every,
    )
    yield W(
        "Pad",
        "Pad",
        [image, np.array([0, 0, 2, 2] * 2, np.int64)],
        lambda x, _: functional.pad(x, [2] * 4),
        types=every,
    )
    yield W("GatherElements", "GatherElements", [matrix, cells], lambda x, i: x.gather(1, i), {"axis": 1}, every)
    yield W(
        "ScatterElements",
        "ScatterElements",
        [matrix, cells, matrix],
        lambda x, i, u: x.scatter_add(1, i, u),
        {"axis": 1, "reduction": "add"},
    )
    yield W(
        "ScatterND",
        "ScatterND",
        [matrix, RANDOM.permutation(n)[:, None], matrix],
        lambda x, i, u: x.index_put((i[:, 0],), u),
        types=every,
    )
    yield W("TopK", "TopK", [matrix, np.array([10], np.int64)], lambda x, _: x.topk(10), {"outputs": 2}, every)
    for length in (n, n - 3, n * 15 // 16):
        yield W(
            f"DFT, length {length}", "DFT", [(n // 4, length, 2)], lambda x: torch.fft.fft(torch.view_as_complex(x))
        )
    yield W(
        "QuantizeLinear",
        "QuantizeLinear",
        [matrix, one, np.int8(0)],
        lambda x, *_: (x / 0.05).round().clamp(-128, 127).to(torch.int8),
        types=("float32",),
    )
    yield W("DynamicQuantizeLinear", "DynamicQuantizeLinear", [matrix], None, {"outputs": 3}, ("float32",))
    yield W("DequantizeLinear", "DequantizeLinear", [matrix, one], lambda x, _: x * 0.05, types=("int8",))
    yield W("MatMulInteger", "MatMulInteger", [(n // 4, n), matrix], torch.matmul, types=("int8",))
    quantized = [one, np.int8(0)]
    yield W(
        "QLinearConv",
        "QLinearConv",
        [image, *quantized, (c, c, 3, 3), *quantized, *quantized],
        lambda x, *rest: functional.conv2d(x, rest[2]),
        types=("int8",),
    )
    yield W("TreeEnsembleRegressor", "TreeEnsembleRegressor", [(n, 32)], None, forest(c, 6, 32), ("float32",))


def seconds(work: Callable[[], object]) -> float:
    time.sleep(0.02)  # until the last peer's threads have stopped spinning
    return best_seconds(work, budget=0.05, least=1)


def peer_seconds(prepare: Callable[[], Callable[[], object]]) -> float | None:
    try:
        return seconds(prepare())
    except Exception:
        return None


def measure(workload: Workload, dtype: Any, with_reference: bool) -> list[float | None]:
    inputs = [(RANDOM.normal(size=x) * 3).astype(dtype) if isinstance(x, tuple) else x for x in workload.inputs]
    proto, feeds = model_of(workload.op, *inputs, **{"opset": 22} | workload.attributes)
    model, options = onnx_assay.Model(proto.SerializeToString()), onnxruntime.SessionOptions()
    options.log_severity_level = 4
    tensors = [torch.tensor(x) for x in feeds.values()]
    wide = [x if x.dtype in (torch.int64, torch.bool) else x.double() for x in tensors]

    def runner(session: Any) -> Callable[[], object]:
        return lambda: session.run(None, feeds)

    pytorch = workload.pytorch
    return [
        seconds(lambda: model.run(feeds)),
        seconds(lambda: pytorch(*wide)) if pytorch else None,
        peer_seconds(lambda: runner(ReferenceEvaluator(proto))) if with_reference else None,
        peer_seconds(lambda: runner(onnxruntime.InferenceSession(proto.SerializeToString(), options))),
    ]


def main() -> None:
    print_heading(
        "Workload", "Size", "Type", "assay, ms", "Over PyTorch float64", "Over onnx.reference", "Over onnxruntime"
    )
    for size in ("large", "small"):
        for workload in workloads(size == "large"):
            for name in workload.types if any(word in workload.name for word in sys.argv[1:] or [""]) else []:
                ours, *peers = measure(workload, TYPES[name], size == "small" or workload.op not in LOOPS_IN_PYTHON)
                assert ours is not None
                print_row(workload.name, size, name, 1000 * ours, *(peer / ours if peer else "" for peer in peers))


if __name__ == "__main__":
    main()
