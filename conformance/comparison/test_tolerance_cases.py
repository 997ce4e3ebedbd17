"""Small models whose goldens are hard to make both sound and sharp. ASSAY_SEEDS=100 tries more inputs."""

import os

import numpy as np
import onnx
import onnxruntime
import pytest
from harness import ROOT, assay

import onnx_assay

MODELS = sorted((ROOT / "test_data/tolerance").iterdir())
SEEDS = int(os.environ.get("ASSAY_SEEDS", 2))


def seeded_feeds(model, seed):
    random, feeds = np.random.default_rng(seed), {}
    for value in model.graph.input:
        tensor = value.type.tensor_type
        dtype, shape = onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type), [d.dim_value for d in tensor.shape.dim]
        values = random.uniform(-1, 1, shape) if dtype.kind == "f" else random.integers(0, 256, shape)
        feeds[value.name] = values.astype(dtype)
    return feeds


def wrong_answers(y):
    """Zeros, NaN, and an error of a quarter in the smaller half of the values, rounded away from the right ones."""
    sizes = np.abs(y.astype(np.float64))
    off = np.where(sizes <= np.median(sizes[sizes > 0]), 1.25 * y.astype(np.float64), y)
    if y.dtype.kind != "f":
        return [np.zeros_like(y), (np.sign(off) * np.ceil(np.abs(off))).astype(y.dtype)]
    return [np.zeros_like(y), np.full_like(y, np.nan), off.astype(y.dtype)]


@pytest.mark.parametrize("path", MODELS, ids=lambda path: path.stem)
def test_honest_backends_pass_and_lazy_ones_fail(path):
    model = onnx.parser.parse_model(path.read_text())
    source = model.SerializeToString()
    session = onnxruntime.InferenceSession(source)
    for seed in range(SEEDS):
        feeds = seeded_feeds(model, seed)
        (y,) = session.run(None, feeds)
        for outputs in ([y], onnx_assay.Model(source).run(feeds)[0]):
            assert onnx_assay.check_against_bounds(source, feeds, outputs, strict=True) is None, seed
        for wrong in [np.full_like(y, np.nan)] if "sigmoid_tail" in path.stem else wrong_answers(y):
            assert onnx_assay.check_against_bounds(source, feeds, [wrong]), seed


@pytest.mark.parametrize("path", MODELS, ids=lambda path: path.stem)
def test_diff_agrees(path, tmp_path):
    for seed in range(SEEDS // 2):
        assay("diff", path, "--seed", seed, "--backend", "onnxruntime", "--out", tmp_path)
