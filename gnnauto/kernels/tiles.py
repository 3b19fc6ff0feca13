"""The innermost loops, with their accumulators in registers.

A tile is up to 8 vectors of 8 lanes. Each loop is emitted once per tile width and chosen at run
time, so that one compilation serves every width.
"""

from collections.abc import Callable, Iterator
from functools import partial, reduce
from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils

from gnnauto.kernels.lanes import (
    FLOAT,
    INDEX,
    INT,
    LANES,
    VECTOR,
    Matrix,
    emit_fma,
    emit_prefetch,
    emit_splat,
    instruction,
    lanes,
)

TILE = LANES * LANES
# The accumulators fill most registers: 12 of 16, or with AVX-512, 24 of 32 that are twice as wide.
_HAS_WIDE_REGISTERS = binding.get_host_cpu_features().get("avx512f", False)
PRODUCT_ROWS, PRODUCT_COLUMNS = 6, TILE if _HAS_WIDE_REGISTERS else 2 * LANES
EDGES_AHEAD = 12  # how far a prefetch runs before its use
CACHE_LINE = 16  # in floats


def _for_each_width(builder: Any, width: Any, widest: int = TILE) -> Iterator[range]:
    """Emit the body once per width, giving it its vectors' columns; `width` selects one."""
    done = builder.append_basic_block()
    switch = builder.switch(width, done)
    for case in range(LANES, widest + 1, LANES):
        block = builder.append_basic_block()
        switch.add_case(INDEX(case), block)
        builder.position_at_end(block)
        yield range(0, case, LANES)
        builder.branch(done)
    builder.position_at_end(done)


def _registers(offsets: range) -> dict[int, Any]:
    """The first column and the type of each register. Joining two vectors changes no lane's sum."""
    step = LANES * (2 if _HAS_WIDE_REGISTERS else 1)
    starts = range(0, offsets.stop, step)
    return {at: ir.VectorType(FLOAT, min(step, offsets.stop - at)) for at in starts}


def _add_product(builder: Any, total: Any, factor: Any, vector: Any) -> None:
    factors = emit_splat(builder, factor, vector.type.count)
    builder.store(emit_fma(builder, factors, vector, builder.load(total)), total)


def _smaller(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.icmp_signed("<", a, b), a, b)


def _index(builder: Any, indices: Matrix, position: Any) -> Any:
    return builder.sext(indices.load(0, position, INT), INDEX)


def _emit_weighted_sums(
    builder: Any,
    read: Callable[[Any], list[Any]],
    kinds: list[Any],
    weights: Matrix,
    start: Any,
    stop: Any,
) -> list[Any]:
    """Σ weights[e] · read(e) over e in [start, stop), for each of the vectors that it reads."""
    # A narrow tile would wait on its one chain of additions, so edges take turns on several.
    n_chains = max(1, 4 // sum(-(-kind.count // LANES) for kind in kinds))
    chains = [
        [cgutils.alloca_once_value(builder, kind(None)) for kind in kinds] for _ in range(n_chains)
    ]
    middle = builder.sub(stop, builder.and_(builder.sub(stop, start), INDEX(n_chains - 1)))
    for low, high, active in [(start, middle, chains), (middle, stop, chains[:1])][:n_chains]:
        with cgutils.for_range_slice(builder, low, high, INDEX(len(active))) as (first, _):
            for turn, totals in enumerate(active):
                edge = builder.add(first, INDEX(turn))
                weight = weights.load(0, edge, FLOAT)
                for total, vector in zip(totals, read(edge), strict=True):
                    _add_product(builder, total, weight, vector)
    return [reduce(builder.fadd, map(builder.load, totals)) for totals in zip(*chains, strict=True)]


@instruction(types.void)
def sum_rows(
    builder: Any,
    out: Matrix,
    x: Matrix,
    column: Any,
    width: Any,
    indices: Matrix,
    weights: Matrix,
    start: Any,
    stop: Any,
    last: Any,
) -> None:
    """out[0] = Σ weights[e] · x[indices[e], column:column + width] over e in [start, stop).

    Rows are prefetched up to `indices[last]`, unless `last` is negative.
    """

    def read(offsets: range, edge: Any) -> list[Any]:
        columns = [builder.add(column, INDEX(offset)) for offset in offsets]
        with builder.if_then(builder.icmp_signed(">=", last, INDEX(0))):
            ahead = _smaller(builder, builder.add(edge, INDEX(EDGES_AHEAD)), last)
            row = _index(builder, indices, ahead)
            for line in columns[:: CACHE_LINE // LANES]:
                emit_prefetch(builder, x, row, line)
        row = _index(builder, indices, edge)
        return [x.load(row, columns[at // LANES], kind) for at, kind in _registers(offsets).items()]

    for offsets in _for_each_width(builder, width):
        kinds = list(_registers(offsets).values())
        sums = _emit_weighted_sums(builder, partial(read, offsets), kinds, weights, start, stop)
        for offset, total in zip(_registers(offsets), sums, strict=True):
            out.store(0, offset, total)


@instruction(types.void)
def sum_narrow_rows(
    builder: Any,
    out: Matrix,
    out_row: Any,
    x: Matrix,
    width: Any,
    indices: Matrix,
    weights: Matrix,
    start: Any,
    stop: Any,
) -> None:
    """`sum_rows` into out[out_row], for a contiguous x of 8 columns or else of 2."""

    def read(kind: Any, edge: Any) -> list[Any]:
        return [x.load(0, builder.mul(_index(builder, indices, edge), INDEX(kind.count)), kind)]

    with builder.if_else(builder.icmp_signed("==", width, INDEX(LANES))) as branches:
        for branch, kind in zip(branches, (VECTOR, ir.VectorType(FLOAT, 2)), strict=True):
            with branch:
                sums = _emit_weighted_sums(
                    builder, partial(read, kind), [kind], weights, start, stop
                )
                out.store(out_row, 0, sums[0])


@instruction(types.void)
def sum_rows_by_vector(
    builder: Any,
    out: Matrix,
    out_row: Any,
    x: Matrix,
    width: Any,
    indices: Matrix,
    start: Any,
    count: Any,
    weights: Matrix,
) -> None:
    """Vector v of out[out_row] = Σ weights[e, v] · vector v of x[indices[start + e]]."""
    for columns in _for_each_width(builder, width):
        totals = [cgutils.alloca_once_value(builder, VECTOR(None)) for _ in columns]
        with cgutils.for_range(builder, count) as loop:
            row = _index(builder, indices, builder.add(start, loop.index))
            for vector, column in enumerate(columns):
                weight = weights.load(loop.index, vector, FLOAT)
                _add_product(builder, totals[vector], weight, x.load(row, column))
        for total, column in zip(totals, columns, strict=True):
            out.store(out_row, column, builder.load(total))


@instruction(lanes)
def dot_by_vector(
    builder: Any, a: Matrix, a_row: Any, b: Matrix, b_row: Any, column: Any, width: Any
) -> Any:
    """Lane v is the dot product of the v-th vectors, from `column`, of a[a_row] and b[b_row]."""

    def fold(left: Any, right: Any, *picks: list[int]) -> Any:
        mask = ir.VectorType(INT, LANES)
        return builder.fadd(*(builder.shuffle_vector(left, right, mask(pick)) for pick in picks))

    result = cgutils.alloca_once_value(builder, VECTOR(None))
    for offsets in _for_each_width(builder, width):
        columns = [builder.add(column, INDEX(offset)) for offset in offsets]
        sums = [builder.fmul(a.load(a_row, at), b.load(b_row, at)) for at in columns]
        sums += [VECTOR(None)] * (LANES - len(sums))
        while len(sums) > 2:  # within 128-bit halves first, where shuffles are cheapest
            sums = [
                fold(left, right, [0, 2, 8, 10, 4, 6, 12, 14], [1, 3, 9, 11, 5, 7, 13, 15])
                for left, right in zip(sums[::2], sums[1::2], strict=True)
            ]
        halves = [0, 1, 2, 3, 12, 13, 14, 15], [4, 5, 6, 7, 8, 9, 10, 11]
        builder.store(fold(sums[0], sums[1], *halves), result)
    return builder.load(result)


@instruction(types.void)
def multiply_tile(
    builder: Any,
    out: Matrix,
    start: Matrix,
    a: Matrix,
    b: Matrix,
    row: Any,
    row_stop: Any,
    column: Any,
    width: Any,
    inner_start: Any,
    inner_stop: Any,
) -> None:
    """out = start + a @ b on one tile, over a range of the inner axis. `a` may be transposed."""
    # Past the end the last row is computed again, which saves a loop for leftover rows.
    last = builder.sub(row_stop, INDEX(1))
    rows = [_smaller(builder, builder.add(row, INDEX(r)), last) for r in range(PRODUCT_ROWS)]
    a_rows = [a.pointer(r, 0, ir.IntType(8)) for r in rows]
    for offsets in _for_each_width(builder, width, PRODUCT_COLUMNS):
        columns = [
            (builder.add(column, INDEX(at)), kind) for at, kind in _registers(offsets).items()
        ]
        totals = [
            [cgutils.alloca_once_value(builder, start.load(r, *at)) for at in columns] for r in rows
        ]
        with cgutils.for_range_slice(builder, inner_start, inner_stop, INDEX(1)) as (inner, _):
            right = [b.load(inner, *at) for at in columns]
            along = builder.mul(inner, a.strides[1])
            for a_row, row_totals in zip(a_rows, totals, strict=True):
                address = builder.bitcast(builder.gep(a_row, [along]), FLOAT.as_pointer())
                left = builder.load(address)
                for total, vector in zip(row_totals, right, strict=True):
                    _add_product(builder, total, left, vector)
        for r, row_totals in zip(rows, totals, strict=True):
            for total, (at, _) in zip(row_totals, columns, strict=True):
                out.store(r, at, builder.load(total))
