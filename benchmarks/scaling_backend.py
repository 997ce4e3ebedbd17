"""onnxruntime with a planted fault: the convolution or product at `place`, from 0 to 1, is scaled by 1 + `scale`."""

from typing import Any

import numpy as np
import onnx
import onnxruntime

BACKEND_NAME = "scaled onnxruntime"


def scale_node(model: onnx.ModelProto, scale: float, place: float) -> None:
    """The product is taken in float64, so that a 16-bit type does not round the factor away."""
    graph = model.graph
    heavy = [i for i, node in enumerate(graph.node) if node.op_type.endswith(("Conv", "MatMul", "MatMulInteger"))]
    position = heavy[int(place * len(heavy))]
    name = graph.node[position].output[0]
    graph.node[position].output[0] = "unscaled"
    graph.initializer.append(onnx.numpy_helper.from_array(np.array(1 + scale), "factor"))
    inferred = onnx.shape_inference.infer_shapes(model).graph.value_info
    to = next(value.type.tensor_type.elem_type for value in inferred if value.name == "unscaled")
    graph.node.insert(position + 1, onnx.helper.make_node("Cast", ["unscaled"], ["wide"], to=onnx.TensorProto.DOUBLE))
    graph.node.insert(position + 2, onnx.helper.make_node("Mul", ["wide", "factor"], ["scaled"]))
    graph.node.insert(position + 3, onnx.helper.make_node("Cast", ["scaled"], [name], to=to))


class Prepared:
    def __init__(self, model: onnx.ModelProto) -> None:
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        self.session = onnxruntime.InferenceSession(model.SerializeToString(), options)

    def run(self, inputs: list[Any]) -> list[Any]:
        names = [value.name for value in self.session.get_inputs()]
        return list(self.session.run(None, dict(zip(names, inputs, strict=True))))


def prepare(model: onnx.ModelProto, device: str = "CPU", scale: float | str = 0, place: float | str = 0.5) -> Prepared:
    scale_node(model, float(scale), float(place))
    return Prepared(model)
