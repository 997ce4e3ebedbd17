"""The worker for backends that live in Python. It needs only onnx and numpy, beside the backend itself.

It is started as `python -c SOURCE BACKEND`, and speaks the protocol of docs/workers.md on descriptor 3.
"""

from __future__ import annotations

import contextlib
import ctypes
import faulthandler
import importlib
import json
import os
import re
import sys
import traceback
import unittest
from collections.abc import Callable, Iterator
from typing import IO, Any

import numpy as np
import onnx
from onnx import numpy_helper

MESSAGES = {"tensor": "TensorProto", "sequence": "SequenceProto", "optional": "OptionalProto", "map": "MapProto"}
# Types that numpy has only through ml_dtypes: bfloat16, and everything that came after it.
FIRST_EXOTIC_TYPE = 16
# What backends say, in exceptions of any class, when they lack something.
LACKS = re.compile(
    r"not[ _]implemented|unimplemented|not (yet |currently )?(registered or )?supported"
    r"|unsupported (op|type|data|model|element)"
    r"|does(n't| not) support|no conversion rule|no op registered|is not a registered function/op"
    r"|could not find an implementation|only \*guarantees\* support|no implementation for|no registered implementation",
    re.IGNORECASE,
)
# Python's own words for a bug, which sound alike.
BUG = re.compile(r"unsupported operand type|not supported between instances|' object does(n't| not) support")
# onnxruntime puts the path, function and condition of a failed check before the reason for it.
FAILED_CHECK = re.compile(r"/\S+\.(cc|h):\d+ .* was false\. (?=\w)")
# These tell of the machine or of a slip in the backend's code, whatever the model.
NO_REJECTION = (MemoryError, ImportError, OSError, RecursionError, NameError, AttributeError, SyntaxError, SystemError)

# Takes the inputs as ONNX messages, by name.
Prepared = Callable[[dict[str, Any]], list[Any]]


def to_python(proto: Any) -> Any:
    if isinstance(proto, onnx.TensorProto):
        if proto.data_type not in onnx.TensorProto.DataType.values():
            raise NotImplementedError(f"onnx {onnx.__version__} lacks element type {proto.data_type}")
        return np.array(numpy_helper.to_array(proto))  # a copy, since a backend may write to its inputs
    if isinstance(proto, onnx.SequenceProto):
        return numpy_helper.to_list(proto)
    if isinstance(proto, onnx.OptionalProto):
        return numpy_helper.to_optional(proto)
    keys = [key.decode() for key in proto.string_keys] or proto.keys
    return {key: value.item() for key, value in zip(keys, numpy_helper.to_list(proto.values), strict=True)}


def to_proto(value: Any, kind: str = "tensor") -> tuple[str, Any]:
    """Gives the kind of message that suits the value, and that message."""
    if isinstance(value, onnx.TensorProto):
        return "tensor", value
    if value is None:
        return "optional", onnx.OptionalProto()
    if isinstance(value, dict):
        items = [np.asarray(np.float32(item) if type(item) is float else item) for item in value.values()]
        values = to_proto(items, "sequence")[1]
        if any(isinstance(key, str) for key in value):
            keys = [key.encode() for key in value]
            return "map", onnx.MapProto(key_type=onnx.TensorProto.STRING, string_keys=keys, values=values)
        return "map", onnx.MapProto(key_type=onnx.TensorProto.INT64, keys=list(value), values=values)
    if isinstance(value, (list, tuple)) and (kind != "tensor" or not value or not np.isscalar(value[0])):
        sequence = onnx.SequenceProto(elem_type=onnx.SequenceProto.TENSOR)
        for item in value:
            item_kind, message = to_proto(item)
            sequence.elem_type = getattr(onnx.SequenceProto, item_kind.upper())
            getattr(sequence, item_kind + "_values").append(message)
        return "sequence", sequence
    array = np.asarray(value)
    return "tensor", numpy_helper.from_array(array.astype(object) if array.dtype.kind in "US" else array)


class UnusableOutputs(Exception):
    """The backend ran the model, but what it gave cannot be sent on."""


@contextlib.contextmanager
def handling_outputs() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise UnusableOutputs(f"{type(error).__name__}: {error}") from error


def load_model(model: str | bytes) -> onnx.ModelProto:
    return onnx.load(model) if isinstance(model, str) else onnx.load_model_from_string(model)


class OnnxRuntime:
    name = "onnxruntime"

    def __init__(self) -> None:
        # As onnxruntime's own conformance script does: otherwise it refuses each opset newer than its release.
        os.environ.setdefault("ALLOW_RELEASED_ONNX_OPSET_ONLY", "0")
        self.ort = importlib.import_module("onnxruntime")
        self.version = str(self.ort.__version__)
        self.options = self.ort.SessionOptions()
        self.options.log_severity_level = 4
        # Workers share the cores, so a pool that spins would starve the others.
        self.options.add_session_config_entry("session.intra_op.allow_spinning", "0")

    def prepare(self, model: str | bytes) -> Prepared:
        session = self.ort.InferenceSession(model, self.options, providers=["CPUExecutionProvider"])
        return lambda inputs: self.run(session, inputs)

    def run(self, session: Any, inputs: dict[str, Any]) -> list[Any]:
        exotic = re.compile(r"tensor\((bfloat16|float[468]e|u?int[24]\))")
        if not any(exotic.match(value.type) for value in session.get_inputs() + session.get_outputs()):
            return list(session.run(None, {name: to_python(proto) for name, proto in inputs.items()}))
        # Its numpy bindings lack these types, which is no fault of its kernels: they travel as raw bytes.
        has_text = any(value.type == "tensor(string)" for value in session.get_inputs() + session.get_outputs())
        feeds = {name: self.to_raw(proto) for name, proto in inputs.items()}
        if has_text and not any(exotic.match(value.type) for value in session.get_outputs()):
            return list(session.run(None, feeds))
        if not all(isinstance(value, self.ort.OrtValue) for value in feeds.values()):
            raise NotImplementedError("onnxruntime's Python API cannot give this output type for these inputs")
        return [self.from_raw(value) for value in session.run_with_ort_values(None, feeds)]

    def to_raw(self, proto: Any) -> Any:
        if not isinstance(proto, onnx.TensorProto) or proto.data_type == onnx.TensorProto.STRING:
            return to_python(proto)
        value = self.ort.OrtValue.ortvalue_from_shape_and_type(list(proto.dims), proto.data_type)
        if proto.raw_data:
            ctypes.memmove(value.data_ptr(), proto.raw_data, min(len(proto.raw_data), value.tensor_size_in_bytes()))
        return value

    def from_raw(self, value: Any) -> Any:
        if not value.is_tensor():
            raise NotImplementedError("onnxruntime's Python API cannot give a container beside these types")
        if value.element_type() < FIRST_EXOTIC_TYPE:
            return value.numpy()
        size = value.tensor_size_in_bytes()
        data = ctypes.string_at(value.data_ptr(), size) if size else b""
        return onnx.TensorProto(dims=value.shape(), data_type=value.element_type(), raw_data=data)


class OnnxReference:
    name = "onnx.reference"
    version = str(onnx.__version__)

    def __init__(self) -> None:
        self.evaluator = importlib.import_module("onnx.reference").ReferenceEvaluator

    def prepare(self, model: str | bytes) -> Prepared:
        evaluator = self.evaluator(load_model(model))
        return lambda inputs: list(evaluator.run(None, {name: to_python(proto) for name, proto in inputs.items()}))


class PythonModule:
    """Any module with the `prepare` of `onnx.backend`, by its name or its file's."""

    def __init__(self, name: str) -> None:
        if name.endswith(".py"):
            folder, name = os.path.split(os.path.abspath(name.removesuffix(".py")))
            sys.path.insert(0, folder)
        self.module = importlib.import_module(name)
        if not hasattr(self.module, "prepare"):
            raise AttributeError(f"module '{name}' has no prepare()")
        self.name = str(getattr(self.module, "BACKEND_NAME", name))
        package = sys.modules[name.partition(".")[0]]
        self.version = str(getattr(self.module, "__version__", getattr(package, "__version__", "")))

    def prepare(self, model: str | bytes) -> Prepared:
        proto = load_model(model)
        if hasattr(self.module, "is_compatible") and not self.module.is_compatible(proto):
            raise NotImplementedError("is_compatible() says no")
        names = [output.name for output in proto.graph.output]
        prepared = self.module.prepare(proto, "CPU")

        def run(inputs: dict[str, Any]) -> list[Any]:
            outputs = prepared.run([to_python(value) for value in inputs.values()])
            with handling_outputs():
                if isinstance(outputs, dict):
                    return [outputs[name] for name in names]
                return [outputs] if isinstance(outputs, np.ndarray) else list(outputs)

        return run


def describe_failure(error: BaseException) -> dict[str, Any]:
    refused, blames_model = False, True
    cause: BaseException | None = error
    while cause is not None:
        refused |= isinstance(cause, (NotImplementedError, unittest.SkipTest))
        refused |= bool(LACKS.search(str(cause))) and not BUG.search(str(cause))
        blames_model &= not isinstance(cause, (*NO_REJECTION, UnusableOutputs)) and not BUG.search(str(cause))
        cause = cause.__cause__
    if not refused:
        traceback.print_exc()
    # OpenVINO opens with the chain of source lines that passed the error on: the cause is moved to the front.
    lines = [" ".join(line.split()) for line in str(error).splitlines() if line.strip()]
    if lines and lines[0].startswith("Exception from"):
        lines.insert(0, lines.pop(max((i for i, line in enumerate(lines) if LACKS.search(line)), default=-1)))
    message = FAILED_CHECK.sub("", f"{type(error).__name__}: {' | '.join(lines)}")
    return {"status": "refused" if refused else "error", "message": message[:4000], "blames_model": blames_model}


class Runner:
    """Runs each request, and keeps a prepared model for as long as more runs of it are announced."""

    def __init__(self, backend: Any) -> None:
        self.backend = backend
        self.prepared: Prepared | None = None

    def run(self, request: dict[str, Any], model: str | bytes, inputs: dict[str, Any]) -> list[Any]:
        if request.get("run", 0) == 0:
            self.prepared = None
        self.prepared = prepared = self.prepared or self.backend.prepare(model)
        if request.get("run", 0) + 1 >= request.get("runs", 1):
            self.prepared = None
        return prepared(inputs)


def answer(runner: Runner, request: dict[str, Any], channel: IO[bytes]) -> tuple[dict[str, Any], list[bytes]]:
    model = request["model"].get("path") or channel.read(request["model"]["size"])
    attachments = [channel.read(item["size"]) for item in request["inputs"]]
    try:
        inputs = {
            item["name"]: getattr(onnx, MESSAGES[item["kind"]]).FromString(data)
            for item, data in zip(request["inputs"], attachments, strict=True)
        }
        kinds = [output["kind"] for output in request["outputs"]]
        values = runner.run(request, model, inputs)
        with handling_outputs():
            messages = [to_proto(value, *kinds[i : i + 1]) for i, value in enumerate(values)]
            blobs = [message.SerializeToString() for _, message in messages]
    except Exception as error:
        failure = describe_failure(error)
        if isinstance(model, str):
            failure["message"] = failure["message"].replace(model, os.path.basename(model))
        return failure, []
    outputs = [{"kind": kind, "size": len(blob)} for (kind, _), blob in zip(messages, blobs, strict=True)]
    return {"status": "ok", "outputs": outputs}, blobs


def send(channel: IO[bytes], header: dict[str, Any], blobs: list[bytes]) -> None:
    channel.write(b"".join([json.dumps(header).encode(), b"\n", *blobs]))
    channel.flush()


def main(name: str) -> None:
    faulthandler.enable()
    os.set_inheritable(3, False)
    incoming, outgoing = os.fdopen(3, "rb"), os.fdopen(os.dup(3), "wb")
    built_in = {"onnxruntime": OnnxRuntime, "onnx.reference": OnnxReference}
    backend: Any = built_in[name]() if name in built_in else PythonModule(name.partition(":")[2])
    runner, own_id = Runner(backend), os.getpid()
    send(outgoing, {"protocol": 1, "name": backend.name, "version": backend.version}, [])
    for line in incoming:
        header, blobs = answer(runner, json.loads(line), incoming)
        if os.getpid() != own_id:
            os._exit(0)  # a copy that the backend forked must not answer too
        send(outgoing, header, blobs)


if __name__ == "__main__":
    main(sys.argv[1])
