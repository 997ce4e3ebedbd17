"""The evaluator's `verbose` and `check_shape_annotations`, as nodes that look at values while the model runs."""

from __future__ import annotations

import contextlib
import importlib
from collections.abc import Iterable, Iterator, Mapping
from contextvars import ContextVar
from typing import Any

import numpy as np
import onnx

from onnx_assay._callbacks import Callbacks
from onnx_assay._protos import copy_of, declared_types, initializer_names, subgraphs
from onnx_assay.errors import UnsupportedError

# The least `verbose` at which onnx's evaluator prints each of these.
NODES, VALUES, ELEMENTS, CALLS = 2, 3, 4, 11
SHOWN_ELEMENTS = 5
# A subgraph is traced so many levels lower than the graph around it.
SUBGRAPH_DROP = 2

_bindings: ContextVar[Any] = ContextVar("the sizes of symbolic dimensions in this run")


def _checker() -> Any:
    try:
        return importlib.import_module("onnx.reference.shape_annotation_checker")
    except ImportError:
        raise UnsupportedError(f"check_shape_annotations needs a newer onnx than {onnx.__version__}") from None


@contextlib.contextmanager
def new_bindings() -> Iterator[None]:
    """Surrounds a run that checks shape annotations."""
    token = _bindings.set(_checker().SymbolBindings())
    try:
        yield
    finally:
        _bindings.reset(token)


def _summary(value: Any, verbose: int) -> str:
    if isinstance(value, list):
        return ", ".join(_summary(item, verbose) for item in value)
    if not isinstance(value, np.ndarray):
        return str(value)
    kind = f"{value.dtype}:{value.shape}"
    if verbose < ELEMENTS:
        return f"{kind} in [{value.min()}, {value.max()}]" if value.size else f"{kind} (empty)"
    shown = value.flat[:SHOWN_ELEMENTS].tolist()
    return f"{kind}:{shown}" if value.size <= SHOWN_ELEMENTS else f"{kind}:{','.join(map(str, shown))}..."


def log(verbose: int, pattern: str, *values: Any) -> None:
    """For an OpRun's own lines."""
    if verbose >= CALLS:
        print(pattern % tuple(_summary(v, verbose) if isinstance(v, (list, np.ndarray)) else v for v in values))


class Tracer:
    """Adds the nodes to one graph or function, and to its subgraphs."""

    def __init__(self, callbacks: Callbacks, verbose: int, checks: bool) -> None:
        self._callbacks, self._verbose, self._checks = callbacks, verbose, checks

    def trace(self, body: Any, original: Any) -> None:
        """`original` is the body as it was before any node was replaced by a user's operator."""
        types = {name: copy_of(kind) for name, kind in declared_types(body).items()} if self._checks else {}
        is_graph = isinstance(body, onnx.GraphProto)
        inputs = [value.name for value in body.input] if is_graph else list(body.input)
        constants = set(initializer_names(body)).difference(inputs) if is_graph else set()
        nodes = [*self._watch(sorted(constants), "+C", types), *self._watch(inputs, "+I", types)]
        inner = Tracer(self._callbacks, self._verbose - SUBGRAPH_DROP, self._checks)
        for position, (node, source) in enumerate(zip(body.node, original.node, strict=True)):
            for graph, source_graph in zip(subgraphs(node), subgraphs(source), strict=False):
                inner.trace(graph, source_graph)
            # Messages would otherwise give its position among the added nodes.
            node.name = node.name or str(position)
            op, is_ours = source.op_type, node.domain == source.domain
            nodes += self._say(NODES, f"{op}({', '.join(source.input)}) -> {', '.join(source.output)}")
            nodes += self._say(CALLS, f"-- begin {op}.run({len(node.input)} inputs)") if is_ours else []
            nodes.append(copy_of(node))
            nodes += self._say(CALLS, f"-- done {op}.run -> {len(node.output)} outputs") if is_ours else []
            nodes += self._watch(node.output, "+", types)
        if is_graph:
            nodes += self._watch([value.name for value in body.output], "", types)
        body.ClearField("node")
        body.node.extend(nodes)

    def _say(self, level: int, line: str) -> list[onnx.NodeProto]:
        def say(*_: Any) -> tuple[()]:
            print(line)
            return ()

        return [self._callbacks.node("Trace", say, [])] if self._verbose >= level else []

    def _watch(self, names: Iterable[str], mark: str, types: Mapping[str, onnx.TypeProto]) -> list[onnx.NodeProto]:
        verbose = self._verbose
        prints = bool(mark) and verbose >= VALUES
        watched = [name for name in names if name and (prints or name in types)]

        def watch(values: list[Any], _: Any) -> tuple[()]:
            for name, value in zip(watched, values, strict=True):
                if prints:
                    print(f" {mark} {name}: {_summary(value, verbose)}")
                if name in types:
                    _checker().check_value_against_type(types[name], value, _bindings.get(), name)
            return ()

        return [self._callbacks.node("Trace", watch, watched)] if watched else []
