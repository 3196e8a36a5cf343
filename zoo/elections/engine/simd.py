"""Vector steps over 32 floats for the kernels. Numba would run such short loops one by one.

They are written in LLVM's generic vector types, which it lowers to whatever the CPU has.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

LANES = 32
_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_COUNTS = ir.VectorType(ir.IntType(32), LANES)


def _address(context: Any, builder: Any, kind: Any, array: Any, chunk: Any) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return builder.gep(builder.bitcast(data, _VECTOR.as_pointer()), [chunk])


@intrinsic
def lane_peaks(_: Any, line: Any, chunks: Any, out: Any) -> Any:
    """out[lane] = max(line[lane::32]), for a contiguous line of that many chunks."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        peaks = cgutils.alloca_once_value(builder, _VECTOR([float("-inf")] * LANES))
        with cgutils.for_range(builder, arguments[1]) as loop:
            new = builder.load(_address(context, builder, line, arguments[0], loop.index), align=4)
            old = builder.load(peaks)
            builder.store(builder.select(builder.fcmp_ordered(">", new, old), new, old), peaks)
        target = _address(context, builder, out, arguments[2], arguments[1].type(0))
        builder.store(builder.load(peaks), target, align=4)

    return types.void(line, types.intp, out), emit


@intrinsic
def count_around(_: Any, line: Any, chunks: Any, upper: Any, lower: Any) -> Any:
    """How many values of a contiguous line are above `upper`, and how many at least `lower`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        bars = [_spread(builder, bar) for bar in arguments[2:]]
        sums = [cgutils.alloca_once_value(builder, _COUNTS(None)) for _ in bars]
        with cgutils.for_range(builder, arguments[1]) as loop:
            new = builder.load(_address(context, builder, line, arguments[0], loop.index), align=4)
            for operator, bar, total in zip((">", ">="), bars, sums):
                passed = builder.zext(builder.fcmp_ordered(operator, new, bar), _COUNTS)
                builder.store(builder.add(builder.load(total), passed), total)
        add_lanes = cgutils.get_or_insert_function(
            builder.module,
            ir.FunctionType(_COUNTS.element, [_COUNTS]),
            f"llvm.vector.reduce.add.v{LANES}i32",
        )
        counts = [builder.call(add_lanes, [builder.load(total)]) for total in sums]
        return context.make_tuple(builder, signature.return_type, counts)

    return types.UniTuple(types.int32, 2)(line, types.intp, types.float32, types.float32), emit


def _spread(builder: Any, value: Any) -> Any:
    first = builder.insert_element(_VECTOR(None), value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, _COUNTS(None))


def _comparison(operator: str) -> Any:
    @intrinsic
    def compare(_: Any, line: Any, chunk: Any, bar: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            values = builder.load(_address(context, builder, line, *arguments[:2]), align=4)
            bars = _spread(builder, arguments[2])
            bits = builder.bitcast(builder.fcmp_ordered(operator, values, bars), ir.IntType(LANES))
            return builder.zext(bits, ir.IntType(64))

        return types.int64(line, types.intp, types.float32), emit

    return compare


# A bit for each of the 32 values in that chunk of the line that passes the bar.
at_least, above = _comparison(">="), _comparison(">")


@intrinsic
def count_bits(_: Any, bits: Any) -> Any:
    return types.int64(types.int64), lambda _, builder, __, arguments: builder.ctpop(arguments[0])
