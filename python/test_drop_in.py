"""onnx's own tests of its evaluator, read from the installed package and run on ours."""

import importlib.util
import sys
import unittest
from fnmatch import fnmatch
from pathlib import Path

import onnx.reference
import pytest

import onnx_assay

FOLDER = Path(onnx.__file__).parent / "test"
THEIRS = onnx.reference.ReferenceEvaluator
# Each entry gives names of tests that fail, and words of their failure. docs/embedding.md says why.
READ_ITS_NODE_OBJECTS = [
    ("op_reduce_* conv onnxrt_reduce_mean reference_evaluator_lr_clip* function_attribute_nested_graph", "rt_nodes_"),
    ("tree_ensemble_regressor_missing_opset3", "rt_nodes_"),
]
OTHER_FAILURES = [
    ("im2col_?x?*", "experimental.Im2Col"),
    ("qlinearconv_w_scale_vector", "does not match"),
    ("scan_max_iter_zero", "RuntimeError not raised"),
    ("stft_with_window causal_conv_with_state_silu_fp16_function_body", "rtol=1e-07, atol=0"),
    ("linear_classifier_multi svm_classifier_binary svm_classifier_linear svm_classifier_noprob_linear", "PROBIT"),
    ("tree_ensemble_classifier_binary tree_ensemble_classifier_multi", "PROBIT"),
    ("cast_int[24]_output_?", "Lists differ"),
    ("cast_float_to_string", "is not true"),
    ("conv conv_transpose_2d conv_transpose_2d_upper", "the bias must have shape"),
    ("if", "it is of type TENSOR, not FLOATS"),
    ("split_2", "'split' is not defined"),
]


class WithTheirNodes(onnx_assay.ReferenceEvaluator):
    """Lets a test get past its look at onnx's node objects, to the values that it checks."""

    def __init__(self, *arguments, **keywords):
        super().__init__(*arguments, **keywords)
        self.given = arguments, keywords

    @property
    def rt_nodes_(self):
        return THEIRS(*self.given[0], **self.given[1]).rt_nodes_


WithTheirNodes.__name__ = "ReferenceEvaluator"


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("evaluator", "listed", "failing"),
    [(onnx_assay.ReferenceEvaluator, READ_ITS_NODE_OBJECTS + OTHER_FAILURES, 53), (WithTheirNodes, OTHER_FAILURES, 30)],
)
def test_only_the_listed_tests_fail(monkeypatch, evaluator, listed, failing):
    monkeypatch.syspath_prepend(FOLDER)
    # pytest may have registered our packaging/ folder under the name of a library that these tests import.
    monkeypatch.delitem(sys.modules, "packaging", raising=False)
    monkeypatch.setattr(onnx.reference, "ReferenceEvaluator", evaluator)
    result = unittest.TestResult()
    for name in ("reference_evaluator_test", "reference_evaluator_ml_test"):
        specification = importlib.util.spec_from_file_location(name, FOLDER / f"{name}.py")
        module = importlib.util.module_from_spec(specification)
        specification.loader.exec_module(module)
        unittest.defaultTestLoader.loadTestsFromModule(module).run(result)

    failures = {}
    for test, trace in result.failures + result.errors:
        name = test.id().split()[0].rpartition(".test_")[2]
        failures[name] = f"{failures.get(name, '')}\n{test.id()}\n{trace}"
    for name, report in failures.items():
        assert any(words in report and fnmatch(name, p) for names, words in listed for p in names.split()), report
    assert (result.testsRun, len(failures)) == (291, failing)
