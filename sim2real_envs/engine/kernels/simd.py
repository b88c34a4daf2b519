"""A Numba type for 16 pixels at once, so that the rasteriser reads like a shader.

Numba's loop vectoriser needs long loops, and most spans are a few pixels long. `Lanes` are LLVM's
portable vectors, which become AVX-512, AVX2 or NEON to suit the machine. They hold `float32`,
`uint32` or truth values, and a plain number in an expression with them is broadcast.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

WIDTH = 16


class Lanes(types.Type):
    """The Numba type of 16 numbers or truth values that are worked on at once."""

    def __init__(self, scalar: Any, element: ir.Type) -> None:
        self.scalar, self.vector = scalar, ir.VectorType(element, WIDTH)
        super().__init__(f"Lanes({scalar})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        super().__init__(manager, lanes, lanes.vector)


_I8, _I16, _I32 = ir.IntType(8), ir.IntType(16), ir.IntType(32)
_FLOATS = Lanes(types.float32, ir.FloatType())
_INTS = Lanes(types.uint32, _I32)
_TRUTHS = Lanes(types.boolean, ir.IntType(1))
_BYTES, _SHORTS = ir.VectorType(_I8, 4 * WIDTH), ir.VectorType(_I16, 2 * WIDTH)


def _lanes_of(operand: Any) -> Any:
    """The lanes that hold a scalar type or an array's elements; other types pass through."""
    if isinstance(operand, types.Array):
        return _lanes_of(operand.dtype)
    if isinstance(operand, types.Number):
        return _FLOATS if isinstance(operand, types.Float) else _INTS
    return operand


def _shuffle(builder: Any, vector: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.VectorType(_I32, len(order))(order))


def _broadcast(context: Any, builder: Any, value: Any, given: Any, lanes: Lanes) -> Any:
    if isinstance(given, Lanes):
        return value
    scalar = context.cast(builder, value, given, lanes.scalar)
    first = builder.insert_element(lanes.vector(ir.Undefined), scalar, _I32(0))
    return _shuffle(builder, first, [0] * WIDTH)


def _call(builder: Any, name: str, *operands: Any) -> Any:
    signature = ir.FunctionType(operands[0].type, [operand.type for operand in operands])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), operands)


def _binary(emit: Callable[..., Any], result: Lanes | None = None) -> Any:
    """An operation on two operands, which `emit(builder, a, b, is_float)` writes."""

    @intrinsic
    def operation(_: Any, a: Any, b: Any) -> Any:
        lanes = a if isinstance(a, Lanes) else _lanes_of(b)

        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            left = _broadcast(context, builder, values[0], a, lanes)
            right = _broadcast(context, builder, values[1], b, lanes)
            return emit(builder, left, right, lanes == _FLOATS)

        return (result or lanes)(a, b), generate

    return operation


def _unary(emit: Callable[..., Any], result: Any) -> Any:
    @intrinsic
    def operation(_: Any, a: Any) -> Any:
        return result(a), lambda context, builder, signature, values: emit(builder, values[0])

    return operation


def _arithmetic(name: str) -> Any:
    def emit(builder: Any, a: Any, b: Any, is_float: bool) -> Any:
        if is_float:
            return getattr(builder, "f" + name)(a, b, flags=["contract"])
        return getattr(builder, name)(a, b)

    return _binary(emit)


def _compare(builder: Any, symbol: str, a: Any, b: Any, is_float: bool) -> Any:
    return (builder.fcmp_ordered if is_float else builder.icmp_signed)(symbol, a, b)


def _comparison(symbol: str) -> Any:
    return _binary(lambda builder, a, b, f: _compare(builder, symbol, a, b, f), _TRUTHS)


def _choice(symbol: str) -> Any:
    """The first operand where it compares so with the second. NaN gives the second."""
    return _binary(lambda bld, a, b, f: bld.select(_compare(bld, symbol, a, b, f), a, b))


def _overload_operator(python_operator: Any, operation: Any) -> None:
    @overload(python_operator, jit_options={"forceinline": True, "_nrt": False})
    def implement(a, b):  # type: ignore[no-untyped-def]  # Numba matches it to the lambda
        if isinstance(a, Lanes) or isinstance(b, Lanes):
            return lambda a, b: operation(a, b)
        return None


_OPERATORS = {  # a name of its own puts it in the fingerprint of kernels
    operator.add: _arithmetic("add"),
    operator.sub: _arithmetic("sub"),
    operator.mul: _arithmetic("mul"),
    operator.truediv: _arithmetic("div"),
    operator.and_: _arithmetic("and_"),
    operator.or_: _arithmetic("or_"),
    operator.xor: _arithmetic("xor"),
    operator.lshift: _arithmetic("shl"),
    operator.rshift: _arithmetic("lshr"),
    operator.lt: _comparison("<"),
    operator.gt: _comparison(">"),
}
for _operator, _operation in _OPERATORS.items():
    _overload_operator(_operator, _operation)

minimum, maximum = _choice("<"), _choice(">")
sqrt = _unary(lambda builder, a: _call(builder, f"llvm.sqrt.v{WIDTH}f32", a), _FLOATS)
ceil = _unary(lambda builder, a: _call(builder, f"llvm.ceil.v{WIDTH}f32", a), _FLOATS)
to_int = _unary(lambda builder, a: builder.fptosi(a, _INTS.vector), _INTS)
to_float = _unary(lambda builder, a: builder.sitofp(a, _FLOATS.vector), _FLOATS)
float_bits = _unary(lambda builder, a: builder.bitcast(a, _INTS.vector), _INTS)
as_bits = _unary(
    lambda builder, a: builder.zext(builder.bitcast(a, ir.IntType(WIDTH)), ir.IntType(64)),
    types.int64,
)


def _saturating(name: str) -> Any:
    def emit(builder: Any, a: Any, b: Any, _: bool) -> Any:
        operands = builder.bitcast(a, _BYTES), builder.bitcast(b, _BYTES)
        total = _call(builder, f"llvm.{name}.sat.v{4 * WIDTH}i8", *operands)
        return builder.bitcast(total, _INTS.vector)

    return _binary(emit)


add_bytes, subtract_bytes = _saturating("uadd"), _saturating("usub")


@_binary
def scale_bytes(builder: Any, pixels: Any, gains: Any, _: bool) -> Any:
    """Multiply each byte by the matching byte of `gains`, where 128 means 1, and saturate."""

    def each(value: int) -> Any:
        return _SHORTS([value] * 2 * WIDTH)

    def product(shift: int) -> Any:
        a, b = (
            builder.and_(builder.lshr(builder.bitcast(x, _SHORTS), each(shift)), each(255))
            for x in (pixels, gains)
        )
        scaled = builder.lshr(builder.mul(a, b), each(7))
        return builder.shl(
            _call(builder, f"llvm.umin.v{2 * WIDTH}i16", scaled, each(255)), each(shift)
        )

    return builder.bitcast(builder.or_(product(0), product(8)), _INTS.vector)


@intrinsic
def lane_index(_: Any) -> Any:
    """0, 1, ... 15."""
    return _INTS(), lambda *_: _INTS.vector(list(range(WIDTH)))


@intrinsic
def splat(_: Any, number: Any) -> Any:
    """The number in every lane."""
    lanes = _lanes_of(number)
    return lanes(number), lambda context, builder, _, values: _broadcast(
        context, builder, values[0], number, lanes
    )


@intrinsic
def where(_: Any, truths: Any, a: Any, b: Any) -> Any:
    """In each lane, `a` if it is true and otherwise `b`."""
    lanes = _lanes_of(b)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        chosen = _broadcast(context, builder, values[1], a, lanes)
        return builder.select(values[0], chosen, _broadcast(context, builder, values[2], b, lanes))

    return lanes(truths, a, b), generate


def _address(context: Any, builder: Any, signature: Any, values: Any, pointee: Any) -> Any:
    """Of element `values[1]` of the flat array `values[0]`. Callers keep it within bounds."""
    array = context.make_array(signature.args[0])(context, builder, values[0])
    if context.enable_boundscheck:
        bits = 8 * pointee.count * context.get_abi_sizeof(pointee.element)
        count = bits // signature.args[0].dtype.bitwidth
        for index in (values[1], builder.add(values[1], values[1].type(count - 1))):
            cgutils.do_boundscheck(context, builder, index, array.nitems)
    return builder.bitcast(builder.gep(array.data, [values[1]]), pointee.as_pointer())


@intrinsic
def load(_: Any, array: Any, start: Any) -> Any:
    """The 16 elements from `start` of a `float32`, `uint32` or `uint8` array."""
    lanes, narrow = _lanes_of(array), array.dtype == types.uint8

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        stored = ir.VectorType(_I8, WIDTH) if narrow else lanes.vector
        address = _address(context, builder, signature, values, stored)
        loaded = builder.load(address, align=1, typ=stored)
        return builder.zext(loaded, lanes.vector) if narrow else loaded

    return lanes(array, types.intp), generate


def _store(byte_order: list[int] | None = None) -> Any:
    @intrinsic
    def operation(_: Any, array: Any, start: Any, value: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            vector = _broadcast(context, builder, values[2], value, _lanes_of(array))
            if byte_order:
                vector = _shuffle(builder, builder.bitcast(vector, _BYTES), byte_order)
            builder.store(vector, _address(context, builder, signature, values, vector.type), 1)

        return types.none(array, types.intp, value), generate

    return operation


store = _store()
store_low_three_bytes = _store([byte for byte in range(4 * WIDTH) if byte % 4 != 3])
store_top_byte = _store(list(range(3, 4 * WIDTH, 4)))


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Ask for an element to be brought into the cache, without waiting for it."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = _address(context, builder, signature, values, ir.VectorType(_I32, 1))
        hint = ir.FunctionType(ir.VoidType(), [address.type, _I32, _I32, _I32])
        function = cgutils.get_or_insert_function(builder.module, hint, "llvm.prefetch.p0")
        builder.call(function, [address, _I32(0), _I32(3), _I32(1)])  # read, keep close, data

    return types.none(array, types.intp), generate
