"""Each operator family on small and large inputs, beside PyTorch in float64, onnxruntime and onnx.reference.

Arguments choose workloads by part of their name.
"""

import signal
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from statistics import geometric_mean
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
# A peer that takes longer over one run is left out of that row, which only flatters it.
PATIENCE_SECONDS = 0.5
# Outside float32, numpy takes seconds over these and cannot be interrupted.
NEED_BLAS = {"MatMul", "Einsum", "Attention", "Conv", "MatMulInteger", "QLinearConv"}
FAMILIES = {
    "Arithmetic, selection, Cast": "Add Relu Where Cast",
    "Elementary functions": "Gelu Sigmoid Tanh Erf Exp",
    "Matrix products, Einsum, Attention": "MatMul Einsum Attention",
    "Convolutions": "Conv ConvTranspose",
    "Pooling": "MaxPool AveragePool GlobalAveragePool",
    "Resize": "Resize",
    "Reductions, Softmax, TopK": "ReduceSum ReduceMax ArgMax Softmax CumSum TopK",
    "Normalizations": "LayerNormalization BatchNormalization",
    "Transpose": "Transpose",
    "Gather, Scatter, Concat, Pad": "Gather GatherElements ScatterElements ScatterND Concat Pad",
    "DFT": "DFT",
    "Quantized operators": "QuantizeLinear DynamicQuantizeLinear DequantizeLinear MatMulInteger QLinearConv",
    "Tree ensembles": "TreeEnsembleRegressor",
}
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


Work = Callable[[], object]


def contestants(workload: Workload, size: str, type_name: str) -> dict[str, Callable[[], Work | None]]:
    """Each gives, once it is its turn, the work to time."""
    inputs = [
        (RANDOM.normal(size=x) * 3).astype(TYPES[type_name]) if isinstance(x, tuple) else x for x in workload.inputs
    ]
    proto, feeds = model_of(workload.op, *inputs, **{"opset": 22} | workload.attributes)
    too_slow = size == "large" and type_name != "float32" and workload.op in NEED_BLAS

    def pytorch() -> Work | None:
        tensors = [x if x.dtype in (torch.int64, torch.bool) else x.double() for x in map(torch.tensor, feeds.values())]
        return workload.pytorch and partial(workload.pytorch, *tensors)

    return {
        "assay": lambda: partial(onnx_assay.Model(proto.SerializeToString()).run, feeds),
        "PyTorch float64": pytorch,
        "onnx.reference": lambda: None if too_slow else partial(ReferenceEvaluator(proto).run, None, feeds),
        "onnxruntime": lambda: partial(onnxruntime.InferenceSession(proto.SerializeToString()).run, None, feeds),
    }


def give_up(*_: object) -> None:
    raise TimeoutError


def seconds(prepare: Callable[[], Work | None], may_fail: bool) -> float | None:
    try:
        work = prepare()
        signal.signal(signal.SIGALRM, give_up)
        signal.setitimer(signal.ITIMER_REAL, PATIENCE_SECONDS)
        return best_seconds(work, budget=0.05, least=1) if work else None
    except Exception:
        if may_fail:
            return None
        raise
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


def main() -> None:
    onnxruntime.set_default_logger_severity(4)
    rows = [
        (workload, size, type_name)
        for size in ("large", "small")
        for workload in workloads(size == "large")
        for type_name in workload.types
        if any(word in workload.name for word in sys.argv[1:] or [""])
    ]
    entries = [contestants(*row) for row in rows]
    # One contestant at a time: the threads of each go on spinning for a while after its work.
    times = {}
    for name in entries[0]:
        time.sleep(1)
        times[name] = [seconds(entry[name], name != "assay") for entry in entries]
    ours = [value or 0.0 for value in times.pop("assay")]
    ratios = [[peer[i] and (peer[i] or 0.0) / ours[i] for peer in times.values()] for i in range(len(rows))]

    print_heading("Workload", "Size", "Type", "assay, ms", *(f"Over {name}" for name in times))
    for (workload, size, type_name), own, row in zip(rows, ours, ratios, strict=True):
        print_row(workload.name, size, type_name, 1000 * own, *(ratio or "" for ratio in row))

    print_heading("Family, large: geometric mean (worst)", *(f"Over {name}" for name in times))
    for family, ops in FAMILIES.items():
        chosen = [
            row
            for (workload, size, _), row in zip(rows, ratios, strict=True)
            if size == "large" and workload.op in ops.split()
        ]
        columns = [[ratio for ratio in column if ratio] for column in zip(*chosen, strict=True)]
        print_row(family, *(f"{geometric_mean(c):.3g} ({min(c):.2g})" if c else "" for c in columns))


if __name__ == "__main__":
    main()
