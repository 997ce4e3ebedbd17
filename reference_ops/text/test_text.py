import itertools

import numpy as np
import pytest
from one_node import assert_matches_onnxruntime, assert_same, bound_fault, run, run_with_notes

import onnx_assay


def strings(*words):
    return np.array(words, dtype=object)


def test_concat_broadcasts():
    assert_same(run("StringConcat", strings(["a"], ["é"]), strings("1", "")), strings(["a1", "a"], ["é1", "é"]))
    assert run("StringConcat", strings(), strings("a")).shape == (0,)


@pytest.mark.parametrize(
    ("words", "attributes", "want"),
    [
        (["Été", "", "a b", "B"], {"stopwords": ["éTÉ", "b"]}, ["", "a b"]),
        (["Été", "été"], {"stopwords": ["été"], "is_case_sensitive": 1, "case_change_action": "LOWER"}, ["été"]),
        (["ΟΔΟΣ", "x"], {"stopwords": ["οδος"]}, ["x"]),
        (["привет", "𐐨"], {"case_change_action": "UPPER"}, ["ПРИВЕТ", "𐐀"]),
        (["i\u0131"], {"case_change_action": "UPPER", "locale": "tr_TR.UTF-8"}, ["İI"]),
        (["İI"], {"case_change_action": "LOWER", "locale": "tr-TR"}, ["i\u0131"]),
        (["a"], {"stopwords": ["A"]}, [""]),
    ],
)
def test_normalizer(words, attributes, want):
    assert_same(run("StringNormalizer", strings(*words), **attributes), strings(*want))
    assert_same(run("StringNormalizer", strings(words), **attributes), strings(want))


def test_special_casing_is_noted():
    got, notes = run_with_notes("StringNormalizer", strings("straße"), case_change_action="UPPER")
    assert (got.tolist(), [note[0] for note in notes]) == (["STRAßE"], ["unspecified"])


@pytest.mark.parametrize("delimiter", [None, "", " ", "aa", "é"])
@pytest.mark.parametrize("maxsplit", [None, 0, 1, 3])
def test_split_matches_python(delimiter, maxsplit):
    rng = np.random.default_rng(0)
    words = ["".join(rng.choice(list("aaé  \t\u2003"), rng.integers(0, 10))) for _ in range(60)]
    limit = -1 if maxsplit is None else maxsplit
    pieces = [word.split(delimiter, limit) if delimiter else word.strip().split(None, limit) for word in words]
    width = max(map(len, pieces))
    want = strings(*[row + [""] * (width - len(row)) for row in pieces]).reshape(6, 10, width)
    got = run("StringSplit", strings(*words).reshape(6, 10), outputs=2, delimiter=delimiter, maxsplit=maxsplit)
    assert_same(got, [want, np.array([len(row) for row in pieces]).reshape(6, 10)])


@pytest.mark.parametrize("pattern", ["", "a|ab", ".", r"\p{Greek}+", r"(?i)AB\n?", r"(a*)*c"])
def test_regex_matches_onnxruntime(pattern):
    x = strings(["", "ab", "é"], ["αβ", "ab\n", "a" * 1000])
    assert_matches_onnxruntime("RegexFullMatch", x, pattern=pattern, rtol=0, atol=0)


@pytest.mark.parametrize("seed", range(12))
def test_tf_idf_matches_onnxruntime(seed):
    rng = np.random.default_rng(seed)
    levels = [rng.permutation(list(itertools.product(range(3), repeat=n)))[: rng.integers(1, 6)] for n in (1, 2, 3)]
    pool = np.concatenate([level.ravel() for level in levels]).tolist()
    count = sum(map(len, levels))
    x = rng.integers(0, 4, (3, 20) if seed % 4 else 20)
    mode = ["TF", "IDF", "TFIDF"][seed % 3]
    shortest = int(rng.integers(1, 4))
    assert_matches_onnxruntime(
        "TfIdfVectorizer",
        x.astype(str).astype(object) if seed % 2 else x.astype(np.int32),
        mode=mode,
        min_gram_length=shortest,
        max_gram_length=int(rng.integers(shortest, 4)),
        max_skip_count=int(rng.integers(0, 4)),
        ngram_counts=[0, levels[0].size, levels[0].size + levels[1].size],
        # onnxruntime looks weights up by coordinate.
        ngram_indexes=rng.permutation(count).tolist() if mode == "TF" else list(range(count)),
        weights=rng.random(count).tolist(),
        **({"pool_strings": list(map(str, pool))} if seed % 2 else {"pool_int64s": pool}),
    )


BIGRAMS = {
    "mode": "TFIDF",
    "min_gram_length": 1,
    "max_gram_length": 2**62,
    "max_skip_count": 2**63 - 1,
    "pool_int64s": [94, 17, 17, 36],
    "ngram_counts": [0, 0],
    "ngram_indexes": [2, 0],
    "weights": [10.0, 100.0],
}


def test_weights_follow_the_pool():
    assert_same(run("TfIdfVectorizer", np.array([94, 17, 36, 36]), **BIGRAMS), np.float32([200, 0, 10]))
    assert_same(run("TfIdfVectorizer", np.zeros((2, 0), np.int64), **BIGRAMS), np.zeros((2, 3), np.float32))


@pytest.mark.parametrize(
    ("op", "x", "attributes", "message"),
    [
        ("RegexFullMatch", strings("a"), {"pattern": "(?=a)"}, "not valid RE2"),
        ("StringNormalizer", strings(b"\xff"), {"case_change_action": "LOWER"}, "not valid UTF-8"),
        ("StringNormalizer", strings(["a"], ["b"]), {}, r"\[1, C\]"),
        ("TfIdfVectorizer", strings("a"), BIGRAMS, "cannot look up string"),
        ("TfIdfVectorizer", np.array([1]), BIGRAMS | {"ngram_counts": [0, 5]}, "within the pool"),
        ("TfIdfVectorizer", np.array([1]), BIGRAMS | {"ngram_counts": [0, 1]}, "inside one of its 2-grams"),
        ("TfIdfVectorizer", np.array([1]), BIGRAMS | {"ngram_indexes": [0]}, "'ngram_indexes' has 1"),
        ("TfIdfVectorizer", np.array([1]), BIGRAMS | {"ngram_indexes": [0, -1]}, "negative index"),
        ("TfIdfVectorizer", np.array([1]), BIGRAMS | {"pool_int64s": [1, 2, 1, 2]}, "are the same"),
    ],
)
def test_errors(op, x, attributes, message):
    with pytest.raises(onnx_assay.AssayError, match=message):
        run(op, x, **attributes)


def test_bound_admits_repeated_addition_of_a_weight():
    x = np.array([94] + [17] * 1000)
    sums = np.cumsum(np.full(1000, 0.1, np.float32))
    model = BIGRAMS | {"weights": [0.1, 1.0]}
    assert bound_fault(np.float32([0, 0, sums[-1]]), "TfIdfVectorizer", x, **model) is None
    assert bound_fault(np.float32([0, 0, sums[-2]]), "TfIdfVectorizer", x, **model)


def test_the_dotless_i_is_another_letter():
    words = strings("\u0131l\u0131k", "ILIK", "x")
    assert run("StringNormalizer", words, stopwords=["ilik"]).tolist() == ["\u0131l\u0131k", "x"]
