"""The optimizers and converters that work by name: `assay test --backend transform:onnxsim`.

Each function is named after its tool's package, and takes that tool's keywords from --backend-option.
"""

import importlib
from typing import Any

import onnx


def onnxscript(model: onnx.ModelProto, **keywords: Any) -> Any:
    return importlib.import_module("onnxscript.optimizer").optimize(model, **keywords)


def onnxsim(model: onnx.ModelProto, **keywords: Any) -> Any:
    return importlib.import_module("onnxsim").simplify(model, **keywords)[0]


def onnxslim(model: onnx.ModelProto, **keywords: Any) -> Any:
    return importlib.import_module("onnxslim").slim(model, **keywords)


def onnxoptimizer(model: onnx.ModelProto, **keywords: Any) -> Any:
    return importlib.import_module("onnxoptimizer").optimize(model, **keywords)


def version_converter(model: onnx.ModelProto, opset: int = onnx.defs.onnx_opset_version()) -> Any:
    try:
        return importlib.import_module("onnx.version_converter").convert_version(model, opset)
    except RuntimeError as error:
        if "No Adapter" in str(error) or "No Previous Version" in str(error):
            raise NotImplementedError(str(error)) from error
        raise
