import re

import numpy as np
import pytest
from one_node import assert_same, run, run_onnxruntime

from onnx_assay.errors import AssayError

PLAIN = {"domain": "com.microsoft", "mark": 0, "mincharnum": 1, "pad_value": "#"}
MODES = [
    {"separators": [" "]},
    {"separators": [" +", "é", "[,.]"]},
    {"separators": [""]},
    {"tokenexp": "."},
    {"tokenexp": "[a-zé]+"},
    {"tokenexp": "[0-9]*"},
]


def plain_tokens(text, least, separators=None, tokenexp=None):
    if separators == [""]:
        return list(text)
    tokens = re.findall(tokenexp, text) if tokenexp else re.split("|".join(separators), text)
    return [token for token in tokens if len(token) >= least]


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("seed", range(4))
def test_it_equals_plain_regular_expressions_and_onnxruntime(mode, seed):
    rng = np.random.default_rng(seed)
    texts = ["".join(rng.choice(list("abé日7  ,."), rng.integers(0, 14))) for _ in range(6)]
    least = 1 if mode in MODES[2:4] else 1 + seed % 2
    rows = [plain_tokens(text, least, **mode) for text in texts]
    rows = [["\x02", *row, "\x03"] for row in rows] if seed >= 2 and any(rows) else rows
    width, shape = max(map(len, rows)), [(6,), (2, 3)][seed % 2]
    want = np.array([row + ["#"] * (width - len(row)) for row in rows], object).reshape(*shape, width)
    attributes = PLAIN | mode | {"mark": int(seed >= 2), "mincharnum": least}
    for runner in (run, run_onnxruntime):
        assert_same(runner("Tokenizer", np.array(texts, object).reshape(shape), **attributes), want)


def tokens(texts, **attributes):
    return run("Tokenizer", np.array(texts, object), **PLAIN | attributes)


def test_the_longest_match_wins():
    assert tokens(["abc"], tokenexp="a|abc").tolist() == [["abc"]]


def test_a_separator_that_matches_nothing_loses_no_character():
    assert tokens(["ab cd"], separators=["\\b"]).tolist() == [["ab", " ", "cd"]]


def test_shapes_without_tokens():
    assert tokens([" ", ""], separators=[" "], mark=1).shape == (2, 0)
    assert tokens([[], []], separators=[" "]).shape == (2, 0)
    assert tokens([], separators=[" "]).shape == (0,)


@pytest.mark.parametrize(
    ("texts", "attributes", "message"),
    [
        (["a"], {}, "either"),
        (["a"], {"tokenexp": "("}, "not valid RE2"),
        (["a"], {"tokenexp": ".", "mincharnum": 2}, "one character"),
        ([[["a"]]], {"tokenexp": "a"}, "one or two axes"),
    ],
)
def test_errors(texts, attributes, message):
    with pytest.raises(AssayError, match=message):
        tokens(texts, **attributes)
