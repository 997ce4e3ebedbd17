"""Runs the graphs of convolutional networks on PyTorch's kernels, node by node, as an `onnx.backend`.

With the option `winograd=4`, 3x3 convolutions take Winograd's F(4x4, 3x3) in float32; `winograd=2` is F(2x2, 3x3).
"""

from typing import Any

import numpy as np
import onnx
import torch
from torch.nn import functional

BACKEND_NAME = "pytorch"
__version__ = torch.__version__

POINTS = {2: [0, 1, -1], 4: [0, 1, -1, 2, -2]}
TYPES = {onnx.TensorProto.FLOAT: torch.float32, onnx.TensorProto.FLOAT16: torch.float16}


def winograd_matrices(tile: int) -> list[torch.Tensor]:
    """For the output, the filter and the input, by Toom and Cook's construction with one point at infinity."""
    points = np.array(POINTS[tile], np.float64)

    def powers(count: int) -> Any:
        return np.vstack([np.vander(points, count, increasing=True), np.eye(count)[-1]])

    scales = np.array([np.prod([p - q for q in points if q != p]) for p in points] + [1])[:, None]
    matrices = powers(tile).T, powers(3) / scales, np.round(np.linalg.inv(powers(tile + 2)).T * scales)
    return [torch.tensor(matrix, dtype=torch.float32) for matrix in matrices]


def winograd(x: torch.Tensor, w: torch.Tensor, tile: int) -> torch.Tensor:
    of_output, of_filter, of_input = winograd_matrices(tile)
    batch, _, height, width = x.shape
    padded = functional.pad(x.float(), (1, 1 + -width % tile, 1, 1 + -height % tile))
    tiles = of_input @ padded.unfold(2, tile + 2, tile).unfold(3, tile + 2, tile) @ of_input.T
    products = torch.einsum("nchwij,kcij->nkhwij", tiles, of_filter @ w.float() @ of_filter.T)
    y = (of_output @ products @ of_output.T).transpose(3, 4)
    return y.reshape(batch, len(w), y.shape[2] * tile, -1)[..., :height, :width]


def along(parameter: torch.Tensor, x: torch.Tensor, axis: int) -> torch.Tensor:
    return parameter.reshape(-1, *[1] * (x.dim() - axis - 1)) if parameter.numel() > 1 else parameter


class Prepared:
    def __init__(self, model: onnx.ModelProto, tile: int) -> None:
        self.graph, self.tile = model.graph, tile
        self.weights = {t.name: torch.tensor(onnx.numpy_helper.to_array(t)) for t in model.graph.initializer}

    def convolve(self, x: torch.Tensor, w: torch.Tensor, bias: torch.Tensor, settings: dict[str, Any]) -> torch.Tensor:
        if self.tile and w.shape[2:] == (3, 3) and settings["strides"] == [1, 1] and settings["pads"] == [1] * 4:
            return (winograd(x, w, self.tile) + along(bias, x, 1)).to(x.dtype)
        return functional.conv2d(x, w, bias, settings["strides"], settings["pads"][:2])

    def compute(self, op: str, inputs: list[torch.Tensor], settings: dict[str, Any]) -> torch.Tensor:
        x = inputs[0]
        match op:
            case "Conv":
                return self.convolve(x, inputs[1], inputs[2], settings)
            case "Gemm" if settings.get("transB"):
                return functional.linear(x, inputs[1], inputs[2])
            case "MaxPool":
                return functional.max_pool2d(x, settings["kernel_shape"], settings["strides"], settings["pads"][:2])
            case "GlobalAveragePool":
                return x.mean((2, 3), keepdim=True)
            case "Relu":
                return x.relu()
            case "Add":
                return x + inputs[1]
            case "Flatten":
                return x.flatten(1)
            case "Cast":
                return x.to(TYPES[settings["to"]])
            case "QuantizeLinear":
                limits = torch.iinfo(inputs[2].dtype)
                return ((x / inputs[1]).round() + inputs[2]).clamp(limits.min, limits.max).to(inputs[2].dtype)
            case "DequantizeLinear":
                scale, zero = (along(parameter, x, settings.get("axis", 1)) for parameter in inputs[1:])
                return (x.float() - zero.float()) * scale
        raise NotImplementedError(op)

    def run(self, inputs: list[Any]) -> list[Any]:
        values = self.weights | {value.name: torch.tensor(x) for value, x in zip(self.graph.input, inputs, strict=True)}
        for node in self.graph.node:
            if not node.input:
                raise NotImplementedError(node.op_type)
            settings = {attribute.name: onnx.helper.get_attribute_value(attribute) for attribute in node.attribute}
            values[node.output[0]] = self.compute(node.op_type, [values[name] for name in node.input], settings)
        return [values[value.name].numpy() for value in self.graph.output]


def prepare(model: onnx.ModelProto, device: str = "CPU", winograd: int | str = 0) -> Prepared:
    return Prepared(model, int(winograd))
