"""A stand-in for `onnx.reference.ReferenceEvaluator`."""

from __future__ import annotations

import contextlib
import functools
import io
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

import onnx
from onnx.model_container import ModelContainer

from onnx_assay import _protos, _tracing
from onnx_assay._callbacks import Callbacks
from onnx_assay._native import Model
from onnx_assay._new_ops import NewOps, new_ops_of, replace_nodes


def _read(source: Any) -> onnx.ModelProto:
    try:
        return onnx.load(io.BytesIO(source) if isinstance(source, bytes) else source, load_external_data=False)
    except Exception:
        Model(source)  # for its plainer error
        raise


def _opsets_of(proto: Any, given: Mapping[str, int] | None) -> dict[str, int]:
    if isinstance(proto, (onnx.ModelProto, onnx.FunctionProto)):
        if given is not None:
            raise ValueError("opsets cannot be given for a model or a function, which declares its own")
        return {entry.domain: entry.version for entry in proto.opset_import}
    if isinstance(proto, onnx.NodeProto):
        return _protos.newest_opset(proto) | {"" if d == "ai.onnx" else d: v for d, v in (given or {}).items()}
    if not isinstance(proto, onnx.GraphProto):
        raise TypeError(f"cannot run a {type(proto).__name__}")
    if given is None:
        raise TypeError("opsets must be given for a graph")
    return dict(given)


def _key_of(function: onnx.FunctionProto) -> tuple[str, str, str]:
    return function.domain, function.name, function.overload


class _Loaded:
    """A model in the interpreter, and the feeds that stand in for its large tensors."""

    def __init__(self, model: Model, constants: dict[str, Any] | None = None) -> None:
        self.model, self.constants = model, constants or {}

    @functools.cached_property
    def names(self) -> frozenset[str]:
        return frozenset(self.model.value_names)


class ReferenceEvaluator:
    """Runs a model, a file, a ModelContainer, a graph, a function or a node. `optimized` has no effect.

    Beyond onnx's arguments it takes `precision`, `strict`, `timeout` and `max_depth`, and keeps the last run's `notes`.
    """

    def __init__(
        self,
        proto: Any,
        opsets: dict[str, int] | None = None,
        functions: Sequence[ReferenceEvaluator | onnx.FunctionProto] | None = None,
        verbose: int = 0,
        new_ops: Sequence[type] | None = None,
        optimized: bool = True,
        *,
        check_shape_annotations: bool = False,
        precision: Literal["declared", "double"] = "declared",
        strict: bool = False,
        timeout: float = 3600.0,
        max_depth: int = 100,
    ) -> None:
        self.verbose = verbose
        self.notes: list[tuple[str, str, str]] = []
        self._new_ops = new_ops_of(new_ops or [])
        self._checks_shapes, self._precision, self._timeout = check_shape_annotations, precision, timeout
        self._make_model = functools.partial(Model, strict=strict, max_depth=max_depth)
        # By `verbose`, and whether shapes are checked.
        self._loaded: dict[tuple[int, bool], _Loaded] = {}

        self._folder, self._large_tensors = None, {}
        if isinstance(proto, ModelContainer):
            self._large_tensors, proto = proto.large_initializers, proto.model_proto
        elif isinstance(proto, (str, bytes, os.PathLike)):
            self._folder = None if isinstance(proto, bytes) else Path(proto).absolute().parent
            if not self._new_ops:
                self._loaded[0, False] = _Loaded(self._make_model(proto))
            proto = _read(proto)
        self.proto_ = proto
        self.opsets = _opsets_of(proto, opsets)

        is_model = isinstance(proto, onnx.ModelProto)
        if is_model and functions:
            raise ValueError("functions cannot be given for a model, which holds its own")
        self._functions: dict[tuple[str, str, str], tuple[onnx.FunctionProto, NewOps]] = {}
        for function in proto.functions if is_model else functions or []:
            self._add_function(function)

        self._body = body = proto.graph if is_model else proto
        has_types = isinstance(body, onnx.GraphProto)
        self.input_names = [value.name for value in body.input] if has_types else list(body.input)
        self.output_names = [value.name for value in body.output] if has_types else list(body.output)
        self.input_types = [value.type for value in body.input] if has_types else None
        self.output_types = [value.type for value in body.output] if has_types else None
        nodes = [body] if isinstance(body, onnx.NodeProto) else body.node
        self.has_linked_attribute = not is_model and bool(_protos.links_of(nodes))
        # Only `run` is given the values of linked attributes, and a function may be made for another to call.
        if not self.has_linked_attribute and not isinstance(proto, onnx.FunctionProto):
            self._model_for({}, check_shape_annotations)

    def __str__(self) -> str:
        return f"{type(self).__name__}({', '.join(self.input_names)}) -> {', '.join(self.output_names)}"

    @property
    def required_input_names(self) -> list[str]:
        """The inputs that have no initializer."""
        given = set(_protos.initializer_names(self._body)) if isinstance(self._body, onnx.GraphProto) else set()
        return [name for name in dict.fromkeys(self.input_names) if name and name not in given]

    @functools.cached_property
    def functions_(self) -> dict[tuple[str, str], ReferenceEvaluator]:
        """An evaluator for each function, by domain and name."""
        evaluators = {}
        for function, new_ops in self._functions.values():
            evaluator = type(self)(function, verbose=self.verbose, new_ops=list(new_ops.values()))
            evaluator._functions = self._functions
            evaluators[function.domain, function.name] = evaluator
        return evaluators

    def get_result_types(self, name: str, exc: bool = True) -> onnx.TypeProto | None:
        """The declared type of a value. If it has none, raises RuntimeError, or without `exc` gives None."""
        declared = self._declared_types.get(name)
        if declared is None and exc:
            raise RuntimeError(f"no type is declared for '{name}'; onnx.shape_inference can add those that are missing")
        return declared

    def run(
        self,
        output_names: Sequence[str] | None,
        feed_inputs: Mapping[str, Any],
        attributes: dict[str, Any] | None = None,
        intermediate: bool = False,
        check_shape_annotations: bool | None = None,
    ) -> Any:
        """Gives a list of the named values, or with `intermediate` a dict of all values. An omitted one is None."""
        checks = self._checks_shapes if check_shape_annotations is None else check_shape_annotations
        loaded = self._model_for(attributes or {}, checks)
        names = loaded.model.value_names if intermediate else output_names
        wanted = None if names is None else [name for name in names if name]
        values: list[Any] = []
        if wanted != []:
            feeds = loaded.constants | {name: value for name, value in feed_inputs.items() if name in loaded.names}
            with _tracing.new_bindings() if checks else contextlib.nullcontext():
                values, self.notes = loaded.model.run(
                    feeds, wanted, self._precision, timeout=self._timeout, lenient_feeds=True
                )
        if wanted is None and self.output_types is not None:
            return values
        results = {"": None, **dict(zip(loaded.model.output_names if wanted is None else wanted, values, strict=True))}
        return results if intermediate else [results[name] for name in (self.output_names if names is None else names)]

    @functools.cached_property
    def _declared_types(self) -> dict[str, onnx.TypeProto]:
        return {} if isinstance(self._body, onnx.NodeProto) else _protos.declared_types(self._body)

    def _add_function(self, function: Any) -> None:
        proto, new_ops = getattr(function, "proto_", function), self._new_ops
        if not isinstance(proto, onnx.FunctionProto):
            raise TypeError(f"functions holds a {type(proto).__name__}, not a function or its evaluator")
        if isinstance(function, ReferenceEvaluator):
            new_ops = new_ops | function._new_ops
            self._functions = function._functions | self._functions
        self._functions[_key_of(proto)] = proto, new_ops

    def _model_for(self, attributes: Mapping[str, Any], checks: bool) -> _Loaded:
        key = self.verbose if self.verbose >= _tracing.NODES else 0, checks
        if self.has_linked_attribute:
            return self._load(attributes, *key)
        if key not in self._loaded:
            self._loaded[key] = self._load(attributes, *key)
        return self._loaded[key]

    def _load(self, attributes: Mapping[str, Any], verbose: int, checks: bool) -> _Loaded:
        original = self.proto_
        if not isinstance(original, onnx.ModelProto):
            original = _protos.model_of(original, self.opsets, (f for f, _ in self._functions.values()), attributes)
        has_new_ops = self._new_ops or any(new_ops for _, new_ops in self._functions.values())
        if not (has_new_ops or verbose or checks or self._large_tensors):
            return _Loaded(self._make_model(original.SerializeToString(), folder=self._folder))

        model, callbacks = _protos.copy_of(original), Callbacks()
        if has_new_ops:
            replace_nodes(model.graph, self._run_parameters(self.opsets, self._new_ops), callbacks)
            for function in model.functions:
                opsets = self.opsets | _opsets_of(function, None)
                replace_nodes(function, self._run_parameters(opsets, self._functions[_key_of(function)][1]), callbacks)
        if verbose or checks:
            tracer = _tracing.Tracer(callbacks, verbose, checks)
            for body, source in zip(
                [model.graph, *model.functions], [original.graph, *original.functions], strict=True
            ):
                tracer.trace(body, source)
        callbacks.import_into(model)
        constants = _protos.take_large_tensors(model, self._large_tensors) if self._large_tensors else {}
        serialized = model.SerializeToString()
        return _Loaded(self._make_model(serialized, operators=callbacks.operators, folder=self._folder), constants)

    def _run_parameters(self, opsets: Mapping[str, int], new_ops: NewOps) -> dict[str, Any]:
        """What onnx's evaluator hands to an OpRun."""
        return {
            "opsets": opsets,
            "new_ops": new_ops,
            "verbose": self.verbose,
            "log": functools.partial(_tracing.log, self.verbose),
            "existing_functions": self.functions_,
            "evaluator_cls": type(self),
        }
