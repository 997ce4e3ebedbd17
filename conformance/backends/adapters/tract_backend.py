"""tract as an `onnx.backend`: `assay test --backend tract`."""

import os
import re
import tempfile
from typing import Any

import onnx
import tract

BACKEND_NAME = "tract"
__version__ = tract.version()
# A backtrace in each error takes longer than the model, and buries the cause.
os.environ["RUST_BACKTRACE"] = "0"
# tract has one class of exception. These are its words for a type that it lacks, or an input that must be a constant.
LIMITS = re.compile(
    r"(?i)unsupported|only support|unknown (DatumType|ONNX TensorProto)|is not a number|can not be typed"
    r"|\b(be|not|a|expects?|only) (const|constants?|concrete|determined|known)\b|input is variable|sizes: None"
)


def is_refusal(error: Exception) -> bool | None:
    return True if isinstance(error, tract.TractError) and LIMITS.search(str(error)) else None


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
            if element_type == 0:
                raise NotImplementedError("tract's Python API has no sequences, maps or optionals")
            if element_type >= onnx.TensorProto.COMPLEX64 or element_type == onnx.TensorProto.STRING:
                name = onnx.TensorProto.DataType.Name(element_type)
                raise NotImplementedError(f"tract's Python API has no tensors of type {name}")
        with tempfile.NamedTemporaryFile(suffix=".onnx") as file:
            onnx.save(model, file.name)
            self.runnable = tract.onnx().load(file.name).into_model().into_runnable()

    def run(self, inputs: list[Any]) -> list[Any]:
        return [to_numpy(tensor) for tensor in self.runnable.run(inputs)]


def prepare(model: onnx.ModelProto, device: str = "CPU") -> Prepared:
    return Prepared(model)
