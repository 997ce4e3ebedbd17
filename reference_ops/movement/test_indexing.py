import numpy as np
import pytest
from one_node import assert_matches_onnxruntime, assert_same, bound_fault, run, run_text, run_with_notes
from small_arrays import ints, numbered

from onnx_assay import InvalidError


@pytest.mark.parametrize("seed", range(12))
def test_random_indices_match_onnxruntime(seed):
    rng = np.random.default_rng(seed)
    x = numbered(*rng.integers(2, 5, 1 + seed % 3))
    axis = int(rng.integers(-x.ndim, x.ndim))
    reduction = ["add", "mul", "max", "min"][seed % 4]
    indices = rng.integers(-x.shape[axis], x.shape[axis], [rng.integers(1, n + 1) for n in x.shape])
    assert_matches_onnxruntime("Gather", x, indices, axis=axis)
    assert_matches_onnxruntime("GatherElements", x, indices.astype(np.int32), axis=axis)
    assert_matches_onnxruntime("ScatterElements", x, indices, numbered(*indices.shape), axis=axis, reduction=reduction)

    batch = int(rng.integers(x.ndim))
    sizes = np.array(x.shape[batch : rng.integers(batch, x.ndim) + 1])
    tuples = rng.integers(-sizes, sizes, (*x.shape[:batch], 3, len(sizes)))
    assert_matches_onnxruntime("GatherND", x, tuples, batch_dims=batch)
    sizes = np.array(x.shape[: batch + 1])
    tuples = rng.integers(-sizes, sizes, (2, 3, len(sizes)))
    assert_matches_onnxruntime("ScatterND", x, tuples, numbered(2, 3, *x.shape[batch + 1 :]), reduction=reduction)


@pytest.mark.parametrize("shape, axis", [((40, 9, 70), 1), ((40, 7, 1300), 2), ((3, 9, 70), 2), ((900, 9, 70), 0)])
def test_large_element_indices_match_onnxruntime(shape, axis):
    random = np.random.default_rng(0)
    data = random.integers(-99, 99, (40, 9, 70), np.int32)
    indices = random.integers(-data.shape[axis], data.shape[axis], shape)
    updates = random.integers(-99, 99, shape, np.int32)
    assert_matches_onnxruntime("GatherElements", data, indices, axis=axis, opset=18)
    assert_matches_onnxruntime("ScatterElements", data, indices, updates, axis=axis, reduction="add", opset=18)
    indices.flat[[1000, -1]] = 2**63 - 1, -5000
    with pytest.raises(InvalidError, match=f"index {2**63 - 1} is out of range"):
        run("GatherElements", data, indices, axis=axis)


def test_conflicting_updates_are_noted_and_only_their_element_is_open():
    case = ("ScatterElements", numbered(3), ints(0, 0), np.float32([5, 6]))
    y, notes = run_with_notes(*case)
    assert (y.tolist(), notes[0][0]) == ([6, 2, 3], "unspecified")
    assert bound_fault(np.float32([5, 2, 3]), *case) is None
    assert bound_fault(np.float32([5, 2, 4]), *case)
    assert run_with_notes("ScatterElements", numbered(3), ints(0, 0), np.float32([5, 5]))[1] == []


@pytest.mark.parametrize(
    ("dtype", "reduction", "values", "want"),
    [
        (np.float16, "add", [2048, 1, 1], 2050),
        (np.int8, "add", [127, 1, 1], -127),
        (np.int64, "mul", [2**31 + 1, 2**31 + 1, 1], (2**31 + 1) ** 2),
        (np.uint64, "max", [1, 2**64 - 1, 2], 2**64 - 1),
        (np.float32, "max", [1, np.nan, 2], np.nan),
        (bool, "add", [False, True, True], True),
        (bool, "mul", [True, False, True], False),
        (np.complex64, "mul", [1 + 2j, 3 - 1j, 1j], -5 + 5j),
        (np.complex128, "add", [1 + 2j, 3 - 1j, 1j], 4 + 2j),
        (object, "add", ["a", "b", "c"], "abc"),
    ],
)
def test_reductions_of_each_kind_of_element(dtype, reduction, values, want):
    values = np.array(values, dtype)
    assert_same(
        run("ScatterElements", values[:1], ints(0, 0), values[1:], reduction=reduction), np.array([want], dtype)
    )


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
@pytest.mark.parametrize(("reduction", "fold"), [("add", np.add), ("mul", np.multiply)])
def test_bounds_admit_any_order_and_catch_a_dropped_update(dtype, reduction, fold):
    rng = np.random.default_rng(0)
    x, updates = (rng.uniform(1.1, 1.5, n).astype(dtype) for n in (50, 300))
    indices = rng.integers(50, size=300)

    def fault(order):
        y = x.copy()
        fold.at(y, indices[order], updates[order])
        return bound_fault(y, "ScatterElements", x, indices, updates, reduction=reduction)

    assert fault(np.arange(300)) is None
    assert fault(rng.permutation(300)) is None
    assert fault(np.arange(299))


def test_scatter_leaves_a_value_that_is_read_again():
    model = """<ir_version: 10, opset_import: ["": 21]> g (float[3] x, int64[1] i, float[1] u) => (y, z) {
        t = Add(x, x)
        shared = Identity(t)
        y = ScatterElements(shared, i, u)
        z = Identity(t)
    }"""
    y, z = run_text(model, x=numbered(3), i=ints(1), u=np.float32([9]))
    assert (y.tolist(), z.tolist()) == ([2, 9, 6], [2, 4, 6])


def test_tensor_scatter_wraps_only_the_sequence_axis():
    cache, update = np.zeros((4, 3, 1), np.float32), numbered(4, 2, 1)
    y = run("TensorScatter", cache, update, ints(0, 2, -1, 2**63 - 1), mode="circular")
    assert y[..., 0].tolist() == [[1, 2, 0], [4, 0, 3], [6, 0, 5], [0, 7, 8]]
    assert_same(run("TensorScatter", cache, update), np.pad(update, [(0, 0), (0, 1), (0, 0)]))


@pytest.mark.parametrize(
    ("op", "operands", "attributes", "message"),
    [
        ("Gather", [ints(2)], {}, "index 2 is out of range"),
        ("GatherElements", [np.int64([[-3]])], {}, "index -3 is out of range"),
        ("GatherElements", [np.zeros((1, 4), np.int64)], {}, "larger than the data"),
        ("GatherND", [ints(0, 0, 0)], {}, "too long"),
        ("GatherND", [np.int64([[0]])], {"batch_dims": 1}, "batch dimensions"),
        ("ScatterND", [ints(0), numbered(2)], {}, "must have shape"),
        ("ScatterND", [ints(0, 3), np.float32(1)], {}, "index 3 is out of range"),
        ("TensorScatter", [numbered(2, 2), ints(0, 2)], {"axis": 1}, "at index 2"),
        ("TensorScatter", [numbered(2, 4)], {"axis": 1}, "does not fit"),
        ("TensorScatter", [numbered(2, 3)], {}, "batch axis"),
    ],
)
def test_errors(op, operands, attributes, message):
    with pytest.raises(InvalidError, match=message):
        run(op, numbered(2, 3), *operands, **attributes)
