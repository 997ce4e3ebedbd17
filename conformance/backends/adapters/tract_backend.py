"""tract as an `onnx.backend`: `assay test --backend tract`."""

import os
import tempfile
from typing import Any

import onnx
import tract

BACKEND_NAME = "tract"
__version__ = tract.version()
# A backtrace in each error takes longer than the model, and buries the cause.
os.environ["RUST_BACKTRACE"] = "0"


def to_numpy(tensor: Any) -> Any:
    try:
        return tensor.to_numpy()
    except tract.TractError as error:
        if "TDim" not in str(error):
            raise
        return tensor.convert_to(tract.DatumType.I64).to_numpy()  # it holds shapes in a type of its own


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
        return [to_numpy(tensor) for tensor in self.runnable.run(inputs)]


def prepare(model: onnx.ModelProto, device: str = "CPU") -> Prepared:
    return Prepared(model)
