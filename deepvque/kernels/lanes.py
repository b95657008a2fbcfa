"""Sixteen float32 values that a kernel handles as one, with + - * / and these functions, in vector registers.

LLVM maps them onto whatever the CPU has: one AVX-512 register, two of AVX2 or four of NEON.
Loads and stores take an array and a flat index, and check no bounds.
"""

from typing import Any

import numpy as np

from deepvque.kernels import inlined, intrinsic

LANES = 16
TILE = 6  # sums that `dot_tile` carries at once: twelve of AVX2's sixteen registers

load = intrinsic("load")  # of unsigned integers or float32
load_one = intrinsic("load_one")  # one element, in every lane
load_pairs = intrinsic("load_pairs")  # the even and the odd ones of 2 * LANES elements
store = intrinsic("store")
prefetch = intrinsic("prefetch")  # a hint that an element is needed soon; it may lie beyond the array
splat = intrinsic("splat")  # a number, in every lane
slides = intrinsic("slides")  # a tuple: the first vector moved on into the second by 0, 1, 2 and more lanes
total = intrinsic("total")
multiply_add = intrinsic("multiply_add")
absolute = intrinsic("absolute")
square_root = intrinsic("square_root")
maximum = intrinsic("maximum")
minimum = intrinsic("minimum")
_masked_load = intrinsic("masked_load")  # slow on some CPUs, and so kept for the ends of rows
_masked_store = intrinsic("masked_store")
_has_room_for_two_tiles = intrinsic("has_room_for_two_tiles")

_ONES_THEN_ZEROS = np.array([1, 0], np.float32).repeat(LANES)


@inlined
def first_lanes(count: int) -> Any:
    """So many ones, and then zeros."""
    return load(_ONES_THEN_ZEROS, LANES - min(count, LANES))


@inlined
def load_first(array: Any, at: int, count: int) -> Any:
    """At most `count` elements, and then zeros."""
    return load(array, at) if count >= LANES else _masked_load(array, at, count)


@inlined
def store_first(array: Any, at: int, count: int, values: Any) -> None:
    if count >= LANES:
        store(array, at, values)
    else:
        _masked_store(array, at, count, values)


@inlined
def dot_tile(source: Any, start: int, step: int, offsets: Any, weights: Any, block: int, initial: Any) -> Any:
    """For each p below TILE: initial + the sum over k of source[start + p * step + offsets[k]] * weights[block, k]."""
    sums = initial, initial, initial, initial, initial, initial
    taps = len(offsets)
    for k in range(taps):
        sums = _added(sums, _tile(source, start + offsets[k], step), load(weights, (block * taps + k) * LANES))
    return sums


@inlined
def dot_tiles(source: Any, start: int, step: int, offsets: Any, weights: Any, bias: Any, out: Any, at: int) -> None:
    """`dot_tile` for every block of weights. From `at` on, `out` gets TILE rows, each with all the blocks."""
    blocks, taps, _ = weights.shape
    block = 0
    while _has_room_for_two_tiles() and block + 1 < blocks:  # the sums are the same, from half as many loads
        one, other = load(bias, block * LANES), load(bias, (block + 1) * LANES)
        first, second = (one, one, one, one, one, one), (other, other, other, other, other, other)
        for k in range(taps):
            values = _tile(source, start + offsets[k], step)
            first = _added(first, values, load(weights, (block * taps + k) * LANES))
            second = _added(second, values, load(weights, ((block + 1) * taps + k) * LANES))
        store_tile(out, at + block * LANES, blocks * LANES, first)
        store_tile(out, at + (block + 1) * LANES, blocks * LANES, second)
        block += 2
    while block < blocks:
        sums = dot_tile(source, start, step, offsets, weights, block, load(bias, block * LANES))
        store_tile(out, at + block * LANES, blocks * LANES, sums)
        block += 1


@inlined
def store_tile(out: Any, at: int, step: int, sums: Any) -> None:
    for p in range(TILE):
        store(out, at + p * step, sums[p])


@inlined
def _tile(source: Any, at: int, step: int) -> Any:
    return (
        load_one(source, at),
        load_one(source, at + step),
        load_one(source, at + 2 * step),
        load_one(source, at + 3 * step),
        load_one(source, at + 4 * step),
        load_one(source, at + 5 * step),
    )


@inlined
def _added(sums: Any, values: Any, weight: Any) -> Any:
    return (
        multiply_add(values[0], weight, sums[0]),
        multiply_add(values[1], weight, sums[1]),
        multiply_add(values[2], weight, sums[2]),
        multiply_add(values[3], weight, sums[3]),
        multiply_add(values[4], weight, sums[4]),
        multiply_add(values[5], weight, sums[5]),
    )
