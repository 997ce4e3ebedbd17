"""Holds honest and faulty numpy kernels to the derived bounds, and to rtol 1e-3. Run it with scripts/bench."""

import math
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from common import print_heading, print_row
from one_node import bound_fault, run

Array = np.typing.NDArray[Any]
Random = np.random.Generator
# Sums the last axis, in the type of its operand.
Order = Callable[[Array], Array]

FAULTS_PER_KIND = 100


def forward(terms: Array) -> Array:
    return np.cumsum(terms, axis=-1, dtype=terms.dtype)[..., -1]


def pairwise(terms: Array) -> Array:
    half = terms.shape[-1] // 2
    return pairwise(terms[..., :half]) + pairwise(terms[..., half:]) if half > 8 else forward(terms)


def in_lanes(terms: Array) -> Array:
    return forward(np.stack([forward(terms[..., lane::8]) for lane in range(min(8, terms.shape[-1]))], axis=-1))


ORDERS: dict[str, Order] = {
    "forward": forward,
    "backward": lambda terms: forward(terms[..., ::-1]),
    "pairwise": pairwise,
    "eight lanes": in_lanes,
    "sorted": lambda terms: forward(np.sort(terms, axis=-1)),
}


@dataclass
class Trial:
    """`kernel(order, faulty)` gives the node's result, before or after it is rounded to the inputs' type."""

    op: str
    inputs: list[Array]
    kernel: Callable[[Order, bool], Array]
    attributes: dict[str, Any] = field(default_factory=dict)

    def result(self, order: Order, faulty: bool) -> Array:
        return self.kernel(order, faulty).astype(self.inputs[0].dtype)

    def breaks_bound(self, got: Array) -> bool:
        return bound_fault(got, self.op, *self.inputs, **self.attributes) is not None

    def breaks_rtol(self, got: Array) -> bool:
        want = run(self.op, *self.inputs, **self.attributes)
        return not np.allclose(got.astype(float), want.astype(float), rtol=1e-3, atol=1e-7)


def draw(random: Random, dtype: type, *shape: int) -> Array:
    """Centred, rectified or of one sign, at a scale from 1/4 to 4."""
    normal = random.normal(size=shape)
    values = (normal, np.maximum(normal, 0), random.uniform(size=shape))[random.integers(3)]
    scaled: Array = (values * 2 ** random.uniform(-2, 2)).astype(dtype)
    return scaled


def single(*arrays: Array) -> list[Array]:
    return [array.astype(np.float32) for array in arrays]


def dropped_term(random: Random, dtype: type) -> Trial:
    length = int(2 ** random.uniform(3, 11))
    a, b = draw(random, dtype, 12, length), draw(random, dtype, length, 12)
    wide_a, wide_b = single(a, b)
    op, inputs, terms = (
        ("MatMul", [a, b], wide_a[:, None] * wide_b.T) if random.integers(3) else ("ReduceSum", [a], wide_a)
    )
    if op == "ReduceSum":
        inputs, terms = [a, np.array([1])], terms[:, None]
    return Trial(op, inputs, lambda order, faulty: order(terms[..., :-1] if faulty else terms))


def shifted_window(random: Random, dtype: type) -> Trial:
    channels, size, is_conv = int(random.integers(1, 33)), int(random.choice([3, 5])), bool(random.integers(2))
    x, w = draw(random, dtype, 1, channels, 8, 8), draw(random, dtype, 4, channels, size, size)
    pad = size // 2

    def kernel(order: Order, faulty: bool) -> Array:
        padded = np.pad(single(x)[0][0], [(0, 0), (pad, pad), (pad - faulty, pad + faulty)])
        windows = np.lib.stride_tricks.sliding_window_view(padded, (size, size), axis=(1, 2))
        if not is_conv:
            return order(windows.reshape(1, channels, 8, 8, -1)) / np.float32(size * size)
        return order(windows.transpose(1, 2, 0, 3, 4).reshape(8, 8, -1) * single(w)[0].reshape(1, 4, 1, 1, -1))

    if is_conv:
        return Trial("Conv", [x, w], kernel, {"pads": [pad] * 4})
    return Trial("AveragePool", [x], kernel, {"pads": [pad] * 4, "kernel_shape": [size] * 2, "count_include_pad": 1})


def epsilon(random: Random, dtype: type) -> Trial:
    width, is_batch = int(2 ** random.uniform(5, 10)), bool(random.integers(2))
    x = draw(random, dtype, 32, width)
    scale: Array = random.uniform(0.5, 1.5, width).astype(dtype)
    bias: Array = random.normal(0, 0.2, width).astype(dtype)
    stored = [x.astype(float).mean(0).astype(dtype), x.astype(float).var(0).astype(dtype)]

    def kernel(order: Order, faulty: bool) -> Array:
        wide, gamma, beta, mean, variance = single(x, scale, bias, *stored)
        if not is_batch:
            mean = order(wide)[:, None] / np.float32(width)
            variance = order((wide - mean) ** 2)[:, None] / np.float32(width)
        result: Array = (wide - mean) / np.sqrt(variance + np.float32(1e-3 if faulty else 1e-5)) * gamma + beta
        return result

    if is_batch:
        return Trial("BatchNormalization", [x, scale, bias, *stored], kernel)
    return Trial("LayerNormalization", [x, scale, bias], kernel)


def tanh_gelu(random: Random, dtype: type) -> Trial:
    x = draw(random, dtype, 2048)

    def kernel(order: Order, faulty: bool) -> Array:
        (wide,) = single(x)
        if faulty:
            gate = np.tanh(math.sqrt(2 / math.pi) * (wide + 0.044715 * wide**3))
        else:
            gate = np.array([math.erf(value) for value in wide * math.sqrt(0.5)], np.float32)
        result: Array = 0.5 * wide * (1 + gate)
        return result

    return Trial("Gelu", [x], kernel)


def truncation(random: Random, dtype: type) -> Trial:
    a, b = draw(random, dtype, 2048), draw(random, dtype, 2048)
    op, function = (("Add", np.add), ("Mul", np.multiply))[random.integers(2)]

    def kernel(order: Order, faulty: bool) -> Array:
        exact, nearest = function(a.astype(float), b.astype(float)), function(a, b)
        return np.where(faulty & (abs(nearest) > abs(exact)), np.nextafter(nearest, dtype(0)), nearest)

    return Trial(op, [a, b], kernel)


KINDS = (dropped_term, shifted_window, epsilon, tanh_gelu, truncation)


def trials_with_faults(kind: Callable[[Random, type], Trial], dtype: type) -> Iterator[tuple[Trial, Array]]:
    """Leaves out the faults that change no bit."""
    random = np.random.default_rng(0)
    while True:
        trial = kind(random, dtype)
        order = list(ORDERS.values())[random.integers(len(ORDERS))]
        wrong = trial.result(order, True)
        if not np.array_equal(wrong, trial.result(order, False)):
            yield trial, wrong


def measure(kind: Callable[[Random, type], Trial], dtype: type, count: int) -> Counter[str]:
    tally: Counter[str] = Counter()
    for _, (trial, wrong) in zip(range(count), trials_with_faults(kind, dtype), strict=False):
        tally.update(faults=1, caught=trial.breaks_bound(wrong), caught_by_rtol=trial.breaks_rtol(wrong))
        for order in ORDERS.values():
            honest = trial.result(order, False)
            tally.update(honest=1, alarms=trial.breaks_bound(honest), alarms_by_rtol=trial.breaks_rtol(honest))
    return tally


def main() -> None:
    count = int(sys.argv[1]) if len(sys.argv) > 1 else FAULTS_PER_KIND
    columns = ("faults", "caught", "caught_by_rtol", "honest", "alarms", "alarms_by_rtol")
    print_heading("Type", "Kind", *(column.replace("_", " ").capitalize() for column in columns))
    for dtype in (np.float32, np.float16):
        tallies = {kind.__name__.replace("_", " "): measure(kind, dtype, count) for kind in KINDS}
        for name, tally in (tallies | {"all": sum(tallies.values(), Counter())}).items():
            print_row(dtype.__name__, name, *(tally[column] for column in columns))


if __name__ == "__main__":
    main()
