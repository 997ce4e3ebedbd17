"""OpenVINO's CPU plugin as an `onnx.backend`: `assay test --backend openvino`."""

import re
from typing import Any

import numpy as np
import onnx
import openvino

BACKEND_NAME = "openvino"
__version__ = openvino.__version__.partition("-")[0]

CORE = openvino.Core()
FIRST_EXOTIC_TYPE = onnx.TensorProto.BFLOAT16


def is_refusal(error: Exception) -> bool | None:
    lacks = r"\bUnsupported |only supported|Unknown (type|activation)|Check '\w+ == element::"
    return True if isinstance(error, RuntimeError) and re.search(lacks, str(error)) else None


def to_tensor(value: Any, port: Any) -> Any:
    """OpenVINO's numpy bindings lack bfloat16 and the smaller types, so those travel as raw bytes."""
    proto = onnx.numpy_helper.from_array(value)
    if proto.data_type < FIRST_EXOTIC_TYPE:
        return value.astype(str) if value.dtype == object else value
    tensor = openvino.Tensor(port.get_element_type(), openvino.Shape(value.shape))
    tensor.data.reshape(-1).view(np.uint8)[:] = np.frombuffer(proto.raw_data, np.uint8)
    return tensor


def from_tensor(tensor: Any, declared: onnx.ValueInfoProto) -> Any:
    element_type = declared.type.tensor_type.elem_type
    if element_type == onnx.TensorProto.STRING:
        return tensor.str_data
    if element_type < FIRST_EXOTIC_TYPE:
        return tensor.data.copy()
    return onnx.TensorProto(dims=list(tensor.shape), data_type=element_type, raw_data=tensor.data.tobytes())


class Prepared:
    def __init__(self, model: onnx.ModelProto) -> None:
        self.graph = model.graph
        if not all(value.type.HasField("tensor_type") for value in [*self.graph.input, *self.graph.output]):
            raise NotImplementedError("OpenVINO's inputs and outputs are tensors only")
        # By default it computes float32 models in bfloat16 where the processor has that.
        settings = {"INFERENCE_PRECISION_HINT": "f32", "EXECUTION_MODE_HINT": "ACCURACY"}
        self.compiled = CORE.compile_model(CORE.read_model(model.SerializeToString()), "CPU", settings)

    def run(self, inputs: list[Any]) -> list[Any]:
        constants = {tensor.name for tensor in self.graph.initializer}
        names = [value.name for value in self.graph.input if value.name not in constants]
        given = dict(zip(names, inputs, strict=False))
        # It drops the inputs that it does not need, and renames some of the rest.
        ports = self.compiled.inputs
        values = inputs if len(ports) == len(inputs) else [given[min(port.names & given.keys())] for port in ports]
        request = self.compiled.create_infer_request()
        request.infer([to_tensor(value, port) for value, port in zip(values, ports, strict=True)])
        return [from_tensor(*pair) for pair in zip(request.output_tensors, self.graph.output, strict=True)]


def prepare(model: onnx.ModelProto, device: str = "CPU") -> Prepared:
    return Prepared(model)
