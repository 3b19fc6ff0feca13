"""An 8-lane float vector for Numba kernels, on LLVM's portable vector types.

Matrices are addressed as (array, row, column) and need a contiguous last axis. Nothing here
checks bounds: the functions that launch the kernels check shapes.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from gnnauto.kernels.hashing import COUNTER_STEP, DRAW_BITS, MIX_STEPS

LANES = 8
FLOAT, INT, INDEX = ir.FloatType(), ir.IntType(32), ir.IntType(64)
VECTOR = ir.VectorType(FLOAT, LANES)


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__("gnnauto_lanes")


lanes = _LanesType()


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, VECTOR)


class Matrix:
    """An array argument as emitted code sees it."""

    def __init__(self, builder: Any, array: Any) -> None:
        self.builder = builder
        self.start = builder.bitcast(array.data, ir.IntType(8).as_pointer())
        self.strides = cgutils.unpack_tuple(builder, array.strides)

    def pointer(self, row: Any, column: Any = 0, to: Any = VECTOR) -> Any:
        """The address of a 4-byte element."""
        builder = self.builder
        row, column = (INDEX(i) if isinstance(i, int) else i for i in (row, column))
        offset = builder.add(builder.mul(row, self.strides[0]), builder.mul(column, INDEX(4)))
        return builder.bitcast(builder.gep(self.start, [offset]), to.as_pointer())

    def load(self, row: Any, column: Any = 0, kind: Any = VECTOR) -> Any:
        return self.builder.load(self.pointer(row, column, kind), align=4)

    def store(self, row: Any, column: Any, value: Any) -> None:
        self.builder.store(value, self.pointer(row, column, value.type), align=4)


def instruction(returns: Any = None) -> Callable[[Callable[..., Any]], Any]:
    """Make `emit(builder, *values)` callable from kernels, as inline LLVM code.

    Arrays arrive as `Matrix`, integers as 64-bit and floats as 32-bit values. The result has
    the type `returns`, or by default that of the first argument.
    """

    def decorate(emit: Callable[..., Any]) -> Any:
        def convert(context: Any, builder: Any, kind: Any, value: Any) -> Any:
            if isinstance(kind, types.Array):
                return Matrix(builder, context.make_array(kind)(context, builder, value))
            if kind == lanes:
                return value
            wanted = types.int64 if isinstance(kind, types.Integer) else types.float32
            return context.cast(builder, value, kind, wanted)

        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            pairs = zip(signature.args[0], cgutils.unpack_tuple(builder, arguments[0]), strict=True)
            result = emit(builder, *(convert(context, builder, *pair) for pair in pairs))
            return context.get_dummy_value() if result is None else result

        def declare(typing_context: Any, *kinds: Any) -> Any:
            return (returns or kinds[0])(types.StarArgTuple.from_types(kinds)), generate

        declare.__name__ = emit.__name__
        return intrinsic(declare)

    return decorate


def _constant(like: Any, number: float) -> Any:
    return like.type([number] * LANES if isinstance(like.type, ir.VectorType) else number)


def _retyped(like: Any, element: Any) -> Any:
    return ir.VectorType(element, LANES) if isinstance(like.type, ir.VectorType) else element


def emit_splat(builder: Any, value: Any, count: int = LANES) -> Any:
    empty = ir.VectorType(value.type, count)(None)
    first = builder.insert_element(empty, value, INT(0))
    return builder.shuffle_vector(first, empty, ir.VectorType(INT, count)(None))


def emit_fma(builder: Any, a: Any, b: Any, c: Any) -> Any:
    name = "llvm.fmuladd." + ("f32" if a.type == FLOAT else f"v{a.type.count}f32")
    kind = ir.FunctionType(a.type, [a.type] * 3)
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), [a, b, c])


def emit_prefetch(builder: Any, matrix: Matrix, row: Any, column: Any) -> None:
    address = matrix.pointer(row, column, ir.IntType(8))
    kind = ir.FunctionType(ir.VoidType(), [address.type, INT, INT, INT])
    function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    builder.call(function, [address, INT(0), INT(3), INT(1)])  # a read, into every data cache


def _emit_keep(builder: Any, counter: Any, seed: Any, rate: Any) -> Any:
    seed = builder.trunc(seed, INT)
    threshold = builder.fptosi(builder.fmul(rate, FLOAT(2.0**DRAW_BITS)), INT)
    if isinstance(counter.type, ir.VectorType):
        seed, threshold = emit_splat(builder, seed), emit_splat(builder, threshold)
    state = builder.add(builder.mul(counter, _constant(counter, COUNTER_STEP)), seed)
    for shift, multiplier in MIX_STEPS:
        state = builder.xor(state, builder.lshr(state, _constant(state, shift)))
        state = builder.mul(state, _constant(state, multiplier))
    draw = builder.lshr(state, _constant(state, 32 - DRAW_BITS))
    return builder.uitofp(builder.icmp_signed(">=", draw, threshold), _retyped(counter, FLOAT))


splat = instruction(lanes)(emit_splat)
fma = instruction()(emit_fma)
prefetch = instruction(types.void)(emit_prefetch)


@instruction(lanes)
def load(builder: Any, matrix: Matrix, row: Any, column: Any) -> Any:
    return matrix.load(row, column)


@instruction(types.void)
def store(builder: Any, matrix: Matrix, row: Any, column: Any, value: Any) -> None:
    matrix.store(row, column, value)


@instruction()
def maximum(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


@instruction()
def where_positive(builder: Any, test: Any, then: Any, otherwise: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", test, _constant(test, 0.0)), then, otherwise)


@instruction()
def exp(builder: Any, x: Any) -> Any:
    """e^x for x ≤ 0, of a float or of lanes. Below 1e-26 it is 0, as denormals are slow."""
    rounder = _constant(x, 1.5 * 2**23)  # adding it leaves the nearest integer in the low bits
    shifted = emit_fma(builder, x, _constant(x, 1.4426950408889634), rounder)
    power = builder.fsub(shifted, rounder)
    rest = emit_fma(builder, power, _constant(x, -0.693359375), x)  # ln 2, in two exact parts
    rest = emit_fma(builder, power, _constant(x, 2.12194440e-4), rest)
    series = _constant(x, 1 / 720)
    for coefficient in (1 / 120, 1 / 24, 1 / 6, 1 / 2, 1.0, 1.0):
        series = emit_fma(builder, series, rest, _constant(x, coefficient))
    bits = builder.bitcast(shifted, _retyped(x, INT))
    bits = builder.shl(builder.add(bits, _constant(bits, 127)), _constant(bits, 23))
    result = builder.fmul(series, builder.bitcast(bits, x.type))
    negligible = builder.fcmp_ordered("<", x, _constant(x, -60.0))
    return builder.select(negligible, _constant(x, 0.0), result)


@instruction(types.float32)
def keep(builder: Any, counter: Any, seed: Any, rate: Any) -> Any:
    """1 where dropout keeps the value numbered `counter`, else 0."""
    return _emit_keep(builder, builder.trunc(counter, INT), seed, rate)


@instruction(lanes)
def keep_lanes(builder: Any, counter: Any, offsets: Matrix, seed: Any, rate: Any) -> Any:
    """`keep` for `counter` plus each of the first 8 `offsets`."""
    first = emit_splat(builder, builder.trunc(counter, INT))
    return _emit_keep(builder, builder.add(first, offsets.load(0, 0, first.type)), seed, rate)


def _define_operator(symbol: Any, opcode: str) -> None:
    apply = instruction()(lambda builder, a, b: getattr(builder, opcode)(a, b))
    overload(symbol)(lambda a, b: (lambda a, b: apply(a, b)) if a == b == lanes else None)


_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
_define_operator(operator.truediv, "fdiv")
