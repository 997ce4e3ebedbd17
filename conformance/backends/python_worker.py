"""The worker for backends that live in Python. It needs only onnx and numpy, beside the backend itself.

It is started as `python -c SOURCE BACKEND SETUP`, and speaks the protocol of docs/workers.md on descriptor 3.
SETUP is JSON, with the backend's `options`, the patterns of refusals.h, the source of refusals.py, and any built-in
adapter's `source`.
"""

from __future__ import annotations

import contextlib
import ctypes
import faulthandler
import importlib
import inspect
import json
import mmap
import os
import re
import sys
import traceback
import types
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any, ClassVar

import numpy as np
import onnx
from onnx import numpy_helper

MESSAGES = {"tensor": "TensorProto", "sequence": "SequenceProto", "optional": "OptionalProto", "map": "MapProto"}
# Types that numpy has only through ml_dtypes: bfloat16, and everything that came after it.
FIRST_EXOTIC_TYPE = 16
CPU_PROVIDER = "CPUExecutionProvider"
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
    LEVELS: ClassVar = {
        "disable": "ORT_DISABLE_ALL",
        "none": "ORT_DISABLE_ALL",
        "off": "ORT_DISABLE_ALL",
        "basic": "ORT_ENABLE_BASIC",
        "extended": "ORT_ENABLE_EXTENDED",
        "layout": "ORT_ENABLE_LAYOUT",
        "all": "ORT_ENABLE_ALL",
    }

    def __init__(self, options: dict[str, str]) -> None:
        # As onnxruntime's own conformance script does: otherwise it refuses each opset newer than its release.
        os.environ.setdefault("ALLOW_RELEASED_ONNX_OPSET_ONLY", "0")
        self.ort = importlib.import_module("onnxruntime")
        self.version = str(self.ort.__version__)
        self.options = self.ort.SessionOptions()
        self.options.log_severity_level = 4
        self.provider = self.find_provider(options.get("provider", CPU_PROVIDER))
        self.provider_options: dict[str, str] = {}
        # Workers share the cores, so a pool that spins would starve the others.
        entries = {"session.intra_op.allow_spinning": "0"}
        if self.provider != CPU_PROVIDER:
            # Or the CPU would take the nodes that the provider lacks, and pass for it.
            entries["session.disable_cpu_ep_fallback"] = "1"
        for key, value in options.items():
            if key in ("optimization_level", "graph_optimization_level", "optimization"):
                self.options.graph_optimization_level = self.find_level(value)
            elif key.startswith("provider.") and self.provider != CPU_PROVIDER:
                self.provider_options[key.removeprefix("provider.")] = value
            elif key != "provider":
                self.check_entry(key)
                entries[key] = {"true": "1", "false": "0"}.get(value.lower(), value)
        for key, value in entries.items():
            self.options.add_session_config_entry(key, value)
        if self.provider != CPU_PROVIDER:
            self.check_provider_loads()

    def find_provider(self, name: str) -> str:
        available: list[str] = self.ort.get_available_providers()
        for provider in available:
            if provider.lower() in (name.lower(), name.lower() + "executionprovider"):
                return provider
        sys.exit(f"provider '{name}' is not available; this onnxruntime has {', '.join(available)}")

    def find_level(self, name: str) -> Any:
        levels = self.ort.GraphOptimizationLevel
        known = {word: level for word, level in self.LEVELS.items() if hasattr(levels, level)}
        for word, level in known.items():
            if name.upper() in (word.upper(), level, level.removeprefix("ORT_"), str(int(getattr(levels, level)))):
                return getattr(levels, level)
        sys.exit(f"'{name}' is not an optimization level; choose from {', '.join(known)}")

    def check_entry(self, key: str) -> None:
        """onnxruntime accepts any key and lists none, but a key that it reads must be spelled out in its code."""
        # It builds the keys of providers that are plugins, "ep.NAME.OPTION", as it goes.
        if key.lower().startswith(f"ep.{self.provider.lower()}."):
            return
        libraries = Path(str(self.ort.__file__)).parent.glob("capi/*.so*") if "." in key else []
        for library in libraries:
            with library.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as code:
                if code.find(b"\0" + key.encode() + b"\0") >= 0:
                    return
        sys.exit(
            f"onnxruntime {self.version} has no option '{key}'; give provider, optimization_level, provider.OPTION "
            "for a provider other than the CPU, or a configuration entry such as session.disable_prepacking"
        )

    def check_provider_loads(self) -> None:
        """A provider whose libraries or options are wrong is dropped with no more than a warning."""
        model = onnx.parser.parse_model(
            '<ir_version: 7, opset_import: ["": 13]> g (float[1] x) => (float[1] y) { y = Relu(x) }'
        )
        self.open_session(model.SerializeToString(), self.ort.SessionOptions())

    def open_session(self, model: str | bytes, options: Any) -> Any:
        providers = [(self.provider, self.provider_options)]
        session = self.ort.InferenceSession(model, options, providers=providers, enable_fallback=0)
        session.disable_fallback()
        if self.provider not in session.get_providers():
            raise OSError(f"{self.provider} did not load, and onnxruntime would run on the CPU in its place")
        return session

    def prepare(self, model: str | bytes) -> Prepared:
        session = self.open_session(model, self.options)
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

    def __init__(self, options: dict[str, str]) -> None:
        if options:
            sys.exit(f"onnx.reference has no option '{next(iter(options))}'")
        self.evaluator = importlib.import_module("onnx.reference").ReferenceEvaluator

    def prepare(self, model: str | bytes) -> Prepared:
        evaluator = self.evaluator(load_model(model))
        return lambda inputs: list(evaluator.run(None, {name: to_python(proto) for name, proto in inputs.items()}))


def typed(word: str) -> Any:
    """What the word means in JSON, with Python's True and False; any other word is a string."""
    try:
        return json.loads(word.lower() if word in ("True", "False") else word)
    except ValueError:
        return word


def load_module(name: str, source: str) -> Any:
    """By its name or its file's, unless its source is given."""
    if source:
        module = sys.modules[f"assay_{name}"] = types.ModuleType(f"assay_{name}")
        exec(compile(source, f"<{name} adapter>", "exec"), module.__dict__)
        return module
    if name.endswith(".py"):
        folder, name = os.path.split(os.path.abspath(name.removesuffix(".py")))
        sys.path.insert(0, folder)
    return importlib.import_module(name)


def version_of(module: Any) -> str:
    package = sys.modules[module.__name__.partition(".")[0]]
    return str(getattr(module, "__version__", getattr(package, "__version__", "")))


class ModelWriter:
    """A function from model to model, as MODULE.FUNCTION. The one output of each run is the bytes of its result."""

    def __init__(self, name: str, options: dict[str, str], source: str) -> None:
        module_name, _, function_name = name.rpartition(".")
        if not source and not module_name:
            sys.exit(f"write '{name}' as MODULE.FUNCTION or FILE.py.FUNCTION")
        self.module = module = load_module(module_name or name, source)
        self.function = getattr(module, function_name)
        if source:
            module = importlib.import_module("onnx" if name == "version_converter" else name)
        self.name = name if source else f"{module.__name__}.{function_name}"
        self.version = version_of(module)
        self.keywords = {key: typed(value) for key, value in options.items()}
        try:
            inspect.signature(self.function).bind(None, **self.keywords)
        except TypeError as error:
            sys.exit(f"{function_name}(): {error}")

    def prepare(self, model: str | bytes) -> Prepared:
        given = load_model(model)
        result = self.function(given, **self.keywords)
        with handling_outputs():
            # Some tools give a report beside the model, and some change it in place.
            result = result[0] if isinstance(result, tuple) else given if result is None else result
            data = result if isinstance(result, bytes) else result.SerializeToString()
        return lambda inputs: [np.frombuffer(data, np.uint8)]


class PythonModule:
    """Any module with the `prepare` of `onnx.backend`."""

    def __init__(self, name: str, options: dict[str, str], source: str) -> None:
        self.module = load_module(name, source)
        name = self.module.__name__
        if not hasattr(self.module, "prepare"):
            raise AttributeError(f"module '{name}' has no prepare()")
        self.name = str(getattr(self.module, "BACKEND_NAME", name))
        self.version = version_of(self.module)
        self.device = options.get("device", "CPU")
        supports_device = getattr(self.module, "supports_device", lambda device: True)
        if "device" in options and not supports_device(self.device):
            sys.exit(f"supports_device('{self.device}') returned False")
        self.keywords = {key: typed(value) for key, value in options.items() if key != "device"}
        self.warnings = self.check_keywords() if self.keywords else []

    def check_keywords(self) -> list[str]:
        signature = inspect.signature(self.module.prepare)
        try:
            signature.bind(None, self.device, **self.keywords)
        except TypeError as error:
            sys.exit(f"prepare(): {error}")
        return [
            f"{self.name}: prepare() takes any keyword, so assay cannot tell whether it knows '{key}'"
            for key in self.keywords
            if key not in signature.parameters
        ]

    def is_compatible(self, proto: onnx.ModelProto) -> bool:
        ask: Any = getattr(self.module, "is_compatible", lambda model: True)
        wants_device = self.device != "CPU" and "device" in inspect.signature(ask).parameters
        return bool(ask(proto, device=self.device) if wants_device else ask(proto))

    def prepare(self, model: str | bytes) -> Prepared:
        proto = load_model(model)
        if not self.is_compatible(proto):
            raise NotImplementedError("is_compatible() says no")
        names = [output.name for output in proto.graph.output]
        prepared = self.module.prepare(proto, self.device, **self.keywords)

        def run(inputs: dict[str, Any]) -> list[Any]:
            outputs = prepared.run([to_python(value) for value in inputs.values()])
            with handling_outputs():
                if isinstance(outputs, dict):
                    return [outputs[name] for name in names]
                return [outputs] if isinstance(outputs, np.ndarray) else list(outputs)

        return run


def describe_failure(error: BaseException, setup: dict[str, Any], backend: Any) -> dict[str, Any]:
    refusal, bug = re.compile(setup["refusal"]), re.compile(setup["bug"])
    refusals = sys.modules.get("assay_refusals") or load_module("refusals", setup["refusals"])
    chain = refusals.causes(error)
    refused = refusals.is_refusal(error, lambda phrase: refusal.search(phrase) and not bug.search(phrase))
    blames_model = not any(isinstance(e, (*NO_REJECTION, UnusableOutputs)) or bug.search(str(e)) for e in chain)
    declared = getattr(getattr(backend, "module", None), "is_refusal", lambda error: None)(error)
    refused = refused if declared is None else bool(declared)
    if not refused:
        traceback.print_exc()
    # OpenVINO opens with the chain of source lines that passed the error on: the cause is moved to the front.
    lines = [" ".join(line.split()) for line in str(error).splitlines() if line.strip()]
    if lines and lines[0].startswith("Exception from"):
        lines.insert(0, lines.pop(max((i for i, line in enumerate(lines) if refusal.search(line)), default=-1)))
    # A wrapper such as an optimizer's PassError does not say what went wrong.
    if str(root := chain[-1]) not in str(error):
        lines += ["Caused by:", " ".join(f"{type(root).__name__}: {root}".split())]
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


def answer(
    runner: Runner, request: dict[str, Any], channel: IO[bytes], setup: dict[str, Any]
) -> tuple[dict[str, Any], list[bytes]]:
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
            # One at a time, since `diff` asks for hundreds of megabytes.
            messages = (to_proto(value, *kinds[i : i + 1]) for i, value in enumerate(values))
            parts = [(kind, message.SerializeToString()) for kind, message in messages]
    except Exception as error:
        failure = describe_failure(error, setup, runner.backend)
        if isinstance(model, str):
            failure["message"] = failure["message"].replace(model, os.path.basename(model))
        return failure, []
    outputs = [{"kind": kind, "size": len(blob)} for kind, blob in parts]
    return {"status": "ok", "outputs": outputs}, [blob for _, blob in parts]


def send(channel: IO[bytes], header: dict[str, Any], blobs: list[bytes]) -> None:
    channel.writelines([json.dumps(header).encode(), b"\n", *blobs])
    channel.flush()


def open_backend(name: str, options: dict[str, str], source: str) -> Any:
    if name in ("onnxruntime", "onnx.reference"):
        return OnnxRuntime(options) if name == "onnxruntime" else OnnxReference(options)
    kind = ModelWriter if name.startswith("model-writer:") else PythonModule
    return kind(name.removeprefix("model-writer:").removeprefix("python:"), options, source)


def main(name: str, setup: dict[str, Any]) -> None:
    faulthandler.enable()
    os.set_inheritable(3, False)
    incoming, outgoing = os.fdopen(3, "rb"), os.fdopen(os.dup(3), "wb")
    backend = open_backend(name, setup["options"], setup["source"])
    runner, own_id = Runner(backend), os.getpid()
    warnings = getattr(backend, "warnings", [])
    send(outgoing, {"protocol": 1, "name": backend.name, "version": backend.version, "warnings": warnings}, [])
    for line in incoming:
        header, blobs = answer(runner, json.loads(line), incoming, setup)
        if os.getpid() != own_id:
            os._exit(0)  # a copy that the backend forked must not answer too
        send(outgoing, header, blobs)
        del blobs


if __name__ == "__main__":
    main(sys.argv[1], json.loads(sys.argv[2]))
