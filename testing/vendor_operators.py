"""For the tests of fused operators, whose plain implementations mask the elements that are left open."""

import numpy as np
from one_node import assert_same, bound_fault, run


def positional(names, given):
    """The inputs in the order of `names`, which spaces separate, with None for those not given."""
    inputs = [given.get(name) for name in names.split()]
    assert sum(value is not None for value in inputs) == len(given)
    while inputs[-1] is None:
        inputs.pop()
    return inputs


def _listed(values):
    return values if isinstance(values, list) else [values]


def assert_plain_agrees(want, *node, tolerance=1e-11, **rest):
    """Compares our unrounded outputs with those of a plain implementation in float64."""
    for ours, theirs in zip(_listed(run(*node, precision="double", **rest)), _listed(want), strict=True):
        assert ours.shape == theirs.shape
        judged = ~np.ma.getmaskarray(theirs)
        pair = (np.asarray(x)[judged].astype(np.float64) for x in (ours, theirs))
        assert_same(*pair, rtol=tolerance, atol=tolerance)


def within_bound(got, *node, **rest):
    """Takes outputs in any type, and gives their masked elements a value that is far off."""
    types = [ours.dtype for ours in _listed(run(*node, **rest))]
    outputs = [np.ma.filled(x.astype(np.float64), 99).astype(t) for x, t in zip(_listed(got), types, strict=True)]
    return bound_fault(outputs, *node, **rest) is None


def rotate(x, cos, sin, interleaved):
    pairs = cos.shape[-1]
    first = np.arange(pairs) * (2 if interleaved else 1)
    second = first + (1 if interleaved else pairs)
    y = x.copy()
    y[..., first] = cos * x[..., first] - sin * x[..., second]
    y[..., second] = sin * x[..., first] + cos * x[..., second]
    return y


def softmax_rows(scores, sink=-np.inf):
    """In the scores' type, but for the sum. `sink` is one more score in each row."""
    sink = np.asarray(sink, scores.dtype)
    top = np.maximum(scores.max(-1, keepdims=True, initial=-np.inf), sink)
    terms = np.exp(scores - top)
    total = terms.astype(np.promote_types(scores.dtype, np.float32)).sum(-1, keepdims=True) + np.exp(sink - top)
    return terms / total.astype(scores.dtype)
