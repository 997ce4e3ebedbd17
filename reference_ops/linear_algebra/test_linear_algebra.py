import itertools
import math

import numpy as np
import pytest
from one_node import assert_matches_onnxruntime, assert_same, bound_fault, run, run_onnxruntime, run_with_notes

import onnx_assay


def whole(seed, *shapes, dtype=np.float32):
    random = np.random.default_rng(seed)
    return [np.asarray(random.integers(-4, 5, shape)).astype(dtype) for shape in shapes]


@pytest.mark.parametrize("dtype", [np.float32, np.int32, np.uint64])
@pytest.mark.parametrize(
    "shapes", [(3, 3), (3, (2, 3, 4)), ((2, 4, 3), 3), ((2, 1, 4, 3), (5, 3, 2)), ((2, 0), (0, 3)), ((0, 2), (2, 3))]
)
def test_matmul_is_numpys(shapes, dtype):
    a, b = whole(1, *shapes, dtype=dtype)
    assert_same(run("MatMul", a, b), a @ b)


@pytest.mark.parametrize(("flip_a", "flip_b"), [(0, 0), (0, 1), (1, 0), (1, 1)])
def test_gemm_agrees_with_onnxruntime(flip_a, flip_b):
    for addend in [(), (5,), (3, 1), (3, 5)]:
        a, b, c = whole(2, (4, 3) if flip_a else (3, 4), (5, 4) if flip_b else (4, 5), addend)
        attributes = {"transA": flip_a, "transB": flip_b, "alpha": -2.0, "beta": 3.0}
        assert_matches_onnxruntime("Gemm", a, b, c, **attributes)
        integers = [value.astype(np.int32) for value in (a, b, c)]
        assert_same(run("Gemm", *integers, **attributes), run("Gemm", a, b, c, **attributes).astype(np.int32))


def test_gemm_corners():
    big = 2**60 + 1
    assert run("Gemm", np.int64([[big, 1]]), np.int64([[3], [1]]), np.int64([1])).tolist() == [[3 * big + 2]]
    assert run("Gemm", np.zeros((1, 0)), np.zeros((0, 2)), np.array([1.0, 2.0]), beta=2.0).tolist() == [[2, 4]]
    for inputs, attributes, want in [
        ([np.int32([[-3]]), np.int32([[1]])], {"alpha": 0.5}, -1),
        ([np.ones((1, 1)), np.ones((1, 1)), np.array([np.nan])], {"beta": 0.0}, 1),
    ]:
        value, notes = run_with_notes("Gemm", *inputs, **attributes)
        assert (value.item(), notes[0][0]) == (want, "unspecified")


@pytest.mark.parametrize("dtype", [np.float64, np.int8, np.int64])
def test_random_equations_agree_with_numpy(dtype):
    random = np.random.default_rng(3)
    for trial in range(100):
        sizes = dict(zip("abcdZ", random.integers(0 if trial % 10 == 0 else 1, 4, 5), strict=True))
        terms = ["".join(random.choice(list(sizes), random.integers(0, 4))) for _ in range(random.integers(1, 5))]
        shapes = [[sizes[letter] for letter in term] for term in terms]
        letters = sorted(set("".join(terms)))
        output = "".join(random.permutation(letters)[: random.integers(0, len(letters) + 1)])
        if trial % 3 == 0:
            for i, term in enumerate(terms):
                at = random.integers(0, len(term) + 1)
                terms[i] = f"{term[:at]}...{term[at:]}"
                shapes[i][at:at] = [random.choice([1, 2]), random.choice([1, 3])]
            output += "..."
        equation = ", ".join(terms) + (f" -> {output}" if trial % 2 else "")
        operands = whole(trial, *shapes, dtype=dtype)
        assert_same(run("Einsum", *operands, equation=equation), np.einsum(equation, *operands))


def test_einsum_avoids_a_huge_intermediate_and_rounds_once():
    ones = np.ones(1_000_000, np.float32)
    assert run("Einsum", ones, ones, ones, ones, equation="i,j,i,j") == np.float32(1e12)
    large, small = np.float16([[1024, 1024]]), np.float16([2**-14])
    assert run("Einsum", large, large, small, equation="ij,ij,i->") == 128


def test_small_determinants_follow_leibniz():
    for n in range(5):
        (x,) = whole(n, (2, 3, n, n), dtype=np.float64)
        want = np.zeros((2, 3))
        for order in itertools.permutations(range(n)):
            sign = (-1) ** sum(a > b for a, b in itertools.combinations(order, 2))
            want += sign * math.prod(x[..., i, j] for i, j in enumerate(order))
        assert_same(run("Det", x), want, 1e-13, 1e-12)


@pytest.mark.parametrize("n", [32, 33, 100])
def test_large_determinants_agree_with_lapack(n):
    x = np.random.default_rng(n).normal(size=(2, n, n))
    assert_same(run("Det", x), np.linalg.det(x), 1e-10)


@pytest.mark.parametrize(
    ("x", "want"),
    [
        ([[1e300, 1e300], [1e-300, 2e-300]], 1),
        ([[1e300, 1e-300], [1e300, 2e-300]], 1),
        (np.diag([1e50] * 8 + [1e-50] * 8), 1),
        ([[0.1, 0.7], [0.1, 0.7]], 0),
        ([[0, 0], [0, 1e-300]], 0),
        ([[0, np.nan], [0, 1]], np.nan),
    ],
)
def test_extreme_determinants(x, want):
    assert_same(run("Det", np.float64(x)), np.float64(want), 1e-14)


@pytest.mark.parametrize(
    ("op", "shapes", "equation", "message"),
    [
        ("MatMul", [(), 2], None, "cannot multiply"),
        ("Gemm", [(2, 3), (2, 3)], None, "cannot multiply"),
        ("Gemm", [3, (3, 2)], None, "not a matrix"),
        ("Gemm", [(2, 3), (3, 4), 2], None, "does not broadcast"),
        ("Det", [(2, 3)], None, "square"),
        ("Einsum", [2], "i,j", "2 terms for 1"),
        ("Einsum", [2], "ij...", "does not fit"),
        ("Einsum", [2], "i..", "letters"),
        ("Einsum", [2], "i->i->i", "letters"),
        ("Einsum", [2], "i->j", "does not appear in any input"),
        ("Einsum", [2], "i->ii", "twice"),
        ("Einsum", [(1, 2)], "ii", "not square"),
        ("Einsum", [2, 3], "i,i", "sizes 2 and 3"),
    ],
)
def test_errors(op, shapes, equation, message):
    with pytest.raises(onnx_assay.InvalidError, match=message):
        run(op, *whole(4, *shapes), equation=equation)


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_bounds_admit_any_order_and_catch_a_dropped_term(dtype):
    random = np.random.default_rng(5)
    a, b, c = (random.normal(size=shape).astype(dtype) for shape in [(12, 200), (200, 12), 12])
    running = np.cumsum(a.astype(np.float32)[:, :, None] * b.astype(np.float32), 1)

    def faults(product):
        return [
            bound_fault(product.astype(dtype), "MatMul", a, b),
            bound_fault(product.T.astype(dtype), "Einsum", a, b, equation="ij,jk->ki"),
            bound_fault((product + c).astype(dtype), "Gemm", a, b, c),
            bound_fault((c - product / 2).astype(dtype), "Gemm", a, b, c, alpha=-0.5),
        ]

    assert faults(running[:, -1]) == faults(a.astype(np.float32) @ b.astype(np.float32)) == [None] * 4
    assert all(faults(running[:, -2]))
    x = a[:, :9].reshape(12, 3, 3)
    wide = x.astype(np.float32)
    triple = (np.cross(wide[:, 0], wide[:, 1]) * wide[:, 2]).sum(1)
    assert bound_fault(triple.astype(dtype), "Det", x) is None
    assert bound_fault((triple * 1.002).astype(dtype), "Det", x)


def test_bounds_admit_an_overflow_that_alpha_hides():
    nan, huge, one = (np.float32([[value]]) for value in (np.nan, 1e30, 1))
    assert bound_fault(nan, "Gemm", huge, huge, alpha=0.0) is None
    assert bound_fault(nan, "Gemm", one, one, alpha=0.0)


@pytest.mark.parametrize("n", [8, 32, 48])
def test_the_bound_of_a_large_determinant_is_sharp(n):
    x = np.random.default_rng(n).standard_normal((20, n, n), np.float32) / 4
    honest = run_onnxruntime("Det", x)
    assert bound_fault(honest, "Det", x) is None
    assert bound_fault(honest * np.float32(1.01), "Det", x)


def test_one_infinity_frees_only_its_row_of_an_einsum():
    a, b = np.random.default_rng(0).standard_normal((2, 4, 4), np.float32)
    a[0, 0] = -np.inf
    product = (a[:, :, None] * b).sum(1)
    assert bound_fault(product, "Einsum", a, b, equation="ij,jk->ik") is None
    product[3] += 1
    assert bound_fault(product, "Einsum", a, b, equation="ij,jk->ik")
