"""A reference interpreter for ONNX that computes in double precision."""

from onnx_assay._native import (
    Model,
    check_against_bounds,
    instruction_sets,
    set_memory_limit,
    set_threads,
    use_instruction_set,
)
from onnx_assay.errors import AssayError, InvalidError, LimitError, UnsupportedError

__all__ = [
    "AssayError",
    "InvalidError",
    "LimitError",
    "Model",
    "UnsupportedError",
    "check_against_bounds",
    "instruction_sets",
    "set_memory_limit",
    "set_threads",
    "use_instruction_set",
]
