"""A reference interpreter for ONNX that computes in double precision, and a conformance harness around it."""

import sys

from onnx_assay import backend
from onnx_assay._native import (
    Manifest,
    Model,
    __version__,
    check_against_bounds,
    compare,
    instruction_sets,
    set_default_python,
    set_memory_limit,
    set_threads,
    use_instruction_set,
)
from onnx_assay.commands import classify, diff, golden, hunt, reduce, run_suite, triage
from onnx_assay.errors import AssayError, InvalidError, LimitError, UnjudgedWarning, UnsupportedError
from onnx_assay.evaluator import ReferenceEvaluator

__all__ = [
    "AssayError",
    "InvalidError",
    "LimitError",
    "Manifest",
    "Model",
    "ReferenceEvaluator",
    "UnjudgedWarning",
    "UnsupportedError",
    "__version__",
    "backend",
    "check_against_bounds",
    "classify",
    "compare",
    "diff",
    "golden",
    "hunt",
    "instruction_sets",
    "reduce",
    "run_suite",
    "set_memory_limit",
    "set_threads",
    "triage",
    "use_instruction_set",
]

set_default_python(sys.executable)
