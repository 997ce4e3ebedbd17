"""OpenCV's dnn module as an `onnx.backend`: `assay test --backend opencv`."""

import re
from typing import Any

import cv2
import numpy as np
import onnx

BACKEND_NAME = "opencv"
__version__ = cv2.__version__


def is_refusal(error: Exception) -> bool | None:
    """A layer rejects a type in getTypes(), or asserts that it is one of a list."""
    lacks = r"getTypes|(?i:unsupported)|only .*support|supports .*only|Assertion failed.* == CV_\d"
    return True if isinstance(error, cv2.error) and re.search(lacks, str(error)) else None


class Prepared:
    def __init__(self, model: onnx.ModelProto) -> None:
        for value in [*model.graph.input, *model.graph.output]:
            element_type = value.type.tensor_type.elem_type
            if element_type == 0:
                raise NotImplementedError("OpenCV's Python API has no sequences, maps or optionals")
            if element_type >= onnx.TensorProto.COMPLEX64 or element_type == onnx.TensorProto.STRING:
                name = onnx.TensorProto.DataType.Name(element_type)
                raise NotImplementedError(f"OpenCV's Python API has no tensors of type {name}")
        constants = {tensor.name for tensor in model.graph.initializer}
        self.inputs = [value.name for value in model.graph.input if value.name not in constants]
        self.outputs = [value.name for value in model.graph.output]
        self.required = [value.doc_string != "intermediate" for value in model.graph.output]
        self.net = cv2.dnn.readNetFromONNX(np.frombuffer(model.SerializeToString(), np.uint8))

    def run(self, inputs: list[Any]) -> list[Any]:
        for name, value in zip(self.inputs, inputs, strict=False):
            # Or the last axis of a 3-D array would become an image's channels.
            self.net.setInput(cv2.Mat(value, wrap_channels=False), name)
        outputs = self.net.forward(self.outputs)
        # It gives None for an intermediate value that it has fused away, too.
        if any(output is None and required for output, required in zip(outputs, self.required, strict=False)):
            raise NotImplementedError("OpenCV's Python API cannot give an empty tensor")
        return [None if output is None else np.array(output) for output in outputs]


def prepare(model: onnx.ModelProto, device: str = "CPU") -> Prepared:
    return Prepared(model)
