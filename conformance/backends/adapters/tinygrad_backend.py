"""tinygrad as an `onnx.backend`: `assay test --backend tinygrad`. Its CPU device needs clang."""

import re
from importlib import metadata
from typing import Any

import onnx
from tinygrad import Tensor, dtypes
from tinygrad.nn.onnx import OnnxRunner

BACKEND_NAME = "tinygrad"
__version__ = metadata.version("tinygrad")


def is_refusal(error: Exception) -> bool | None:
    """Its operators are functions whose keywords are the attributes, so Python reports one that they lack."""
    lacks = r"not a valid OnnxDataType|get_onnx_ops.* unexpected keyword|only \w+ is supported|must be homogeneous"
    return True if re.search(lacks, str(error)) else None


def to_numpy(value: Any) -> Any:
    if isinstance(value, Tensor):
        # numpy() widens bfloat16 to float32.
        wanted = onnx.helper.tensor_dtype_to_np_dtype(onnx.TensorProto.BFLOAT16)
        return value.numpy().astype(wanted) if value.dtype == dtypes.bfloat16 else value.numpy()
    return [to_numpy(item) for item in value] if isinstance(value, list) else value


class Prepared:
    def __init__(self, model: onnx.ModelProto, device: str) -> None:
        for value in model.graph.input:
            if (element_type := value.type.tensor_type.elem_type) >= onnx.TensorProto.COMPLEX64:
                name = onnx.TensorProto.DataType.Name(element_type)
                raise NotImplementedError(f"tinygrad takes no numpy arrays of type {name}")
        self.runner = OnnxRunner(Tensor(model.SerializeToString(), device="PYTHON")).to(device)
        self.device = device

    def run(self, inputs: list[Any]) -> list[Any]:
        values = [Tensor(value, device=self.device) if hasattr(value, "dtype") else value for value in inputs]
        outputs = self.runner(dict(zip(self.runner.graph_inputs, values, strict=False)))
        return [to_numpy(value) for value in outputs.values()]


def prepare(model: onnx.ModelProto, device: str = "CPU") -> Prepared:
    return Prepared(model, device)
