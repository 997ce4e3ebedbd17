"""The reference interpreter as an `onnx.backend`."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np
import onnx
from onnx.backend.base import Backend, BackendRep, namedtupledict

from onnx_assay.errors import InvalidError
from onnx_assay.evaluator import ReferenceEvaluator

BACKEND_NAME = "onnx_assay"


def _settings(options: dict[str, Any]) -> dict[str, Any]:
    """Those that are ours: runners pass on others too."""
    return {key: options[key] for key in ("precision", "strict", "timeout", "max_depth") if key in options}


# Making a class takes far longer than running a small model.
@functools.lru_cache
def _outputs_class(*names: str) -> type[tuple[Any, ...]]:
    return namedtupledict("Outputs", names)


class PreparedModel(BackendRep):
    def __init__(self, evaluator: ReferenceEvaluator) -> None:
        self.evaluator = evaluator

    def run(self, inputs: Any, **_: Any) -> tuple[Any, ...]:
        """Takes a dict by name, a list in the order of the inputs that have no initializer, or one array."""
        if not isinstance(inputs, dict):
            values = [inputs] if isinstance(inputs, (np.ndarray, np.generic)) else list(inputs)
            if len(values) > len(self.evaluator.input_names):
                raise InvalidError(
                    f"{len(values)} inputs were given, and the model has {len(self.evaluator.input_names)}"
                )
            names = self.evaluator.required_input_names
            inputs = dict(zip(names if len(values) <= len(names) else self.evaluator.input_names, values, strict=False))
        names = [name for name in self.evaluator.output_names if name]
        return _outputs_class(*names)(*self.evaluator.run(names, inputs))


class AssayBackend(Backend):
    @classmethod
    def supports_device(cls, device: str) -> bool:
        return device.partition(":")[0] == "CPU"

    @classmethod
    def prepare(cls, model: onnx.ModelProto, device: str = "CPU", **options: Any) -> PreparedModel:
        return PreparedModel(ReferenceEvaluator(model, **_settings(options)))

    @classmethod
    def run_node(
        cls, node: onnx.NodeProto, inputs: Any, device: str = "CPU", outputs_info: Any = None, **options: Any
    ) -> tuple[Any, ...]:
        # It is the version of the default domain, whatever the node's own.
        opsets = {"": options["opset_version"]} if "opset_version" in options else None
        if not isinstance(inputs, dict):
            inputs = dict(zip(filter(None, node.input), inputs, strict=True))
        return PreparedModel(ReferenceEvaluator(node, opsets, **_settings(options))).run(inputs)


is_compatible = AssayBackend.is_compatible
prepare = AssayBackend.prepare
run_model = AssayBackend.run_model
run_node = AssayBackend.run_node
supports_device = AssayBackend.supports_device
