"""tract as an `onnx.backend`: `assay test --backend tract`."""

import tempfile
from typing import Any

import onnx
import tract

BACKEND_NAME = "tract"
__version__ = tract.version()


class Prepared:
    def __init__(self, model: onnx.ModelProto) -> None:
        for value in [*model.graph.input, *model.graph.output]:
            element_type = value.type.tensor_type.elem_type
            if not 0 < element_type < onnx.TensorProto.COMPLEX64 or element_type == onnx.TensorProto.STRING:
                raise NotImplementedError("tract's Python API takes and gives only tensors of numpy's real types")
        with tempfile.NamedTemporaryFile(suffix=".onnx") as file:
            onnx.save(model, file.name)
            self.runnable = tract.onnx().load(file.name).into_model().into_runnable()

    def run(self, inputs: list[Any]) -> list[Any]:
        return [tensor.to_numpy() for tensor in self.runnable.run(inputs)]


def prepare(model: onnx.ModelProto, device: str = "CPU") -> Prepared:
    return Prepared(model)
