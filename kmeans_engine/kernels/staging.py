"""Copying rows into the workers' rooms, and widening narrow types to float32 on the way.

Rows are reached by address and their type is a number, so this is compiled once for all types, and no other kernel
knows of the narrow ones. Widening is exact.
"""

from typing import Any, NamedTuple

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from kmeans_engine.kernels.blocks import COUNT, FIRST, LIST, PLACE
from kmeans_engine.kernels.compiler.jit import inlined, kernel, signed, unsigned
from kmeans_engine.kernels.compiler.levels import FAMILY
from kmeans_engine.kernels.queue.jobs import job
from kmeans_engine.kernels.simd.memory import fetch
from kmeans_engine.kernels.simd.vector import INT, LANES, Emitter, emitting
from kmeans_engine.runtime.types import Array

WORDS, FLOAT16, BFLOAT16, INT8, UINT8 = range(5)
"""How values are stored. WORDS of 32 bits are copied as they are: a float32 is one, and a float64 is two."""

NARROW = {"float16": FLOAT16, "bfloat16": BFLOAT16, "int8": INT8, "uint8": UINT8}
"""By the name of the dtype."""

_AHEAD_BYTES = 2048  # how far ahead scattered rows are prefetched
_RUN_AHEAD_BYTES = 8192  # the same for rows that follow each other
_ROW_VALUES = 100  # taking a row by itself costs as much as this many more values


class Table(NamedTuple):
    """Where rows lie, each with its values side by side. Whoever makes one keeps its array alive."""

    address: int
    stride: int  # the bytes from one row to the next
    length: int  # the values in a row
    coding: int  # how they are stored
    size: int  # the bytes of each

    @classmethod
    def of(cls, rows: Array) -> "Table":
        size = min(4, rows.itemsize)
        coding = WORDS if size == 4 else NARROW[rows.dtype.type.__name__]
        return cls(rows.ctypes.data, rows.strides[0], rows.shape[1] * rows.itemsize // size, coding, size)


class Staged(NamedTuple):
    """The workers' rooms, one after another."""

    values: Table
    factors: Array  # for each place, that of a direction; or empty
    rows: Array  # for each place, the row that it holds, or -1


@job
def stage(
    _: int,
    worker: int,
    values: Table,  # read: all rows, those outside a subset included
    factors: Array,  # read: one for each of those, if they are directions; or empty
    picked: Array,  # read: n, the rows of a subset; or empty for all
    requests: Array,  # read: this worker's
    staged: Staged,  # updated: this worker's room
) -> int:
    """Put the rows that a worker asks for into its room, but for those that are there already."""
    request = requests[worker]
    first, base, count, listed = request[FIRST], request[PLACE], request[COUNT], request[LIST]
    if not count:
        return 0
    low = _offset(listed, signed(0))
    span = _offset(listed, count - 1) + 1 - low
    if len(picked) or not _is_close(values, listed, count, low, span):
        _stage_scattered(values, factors, picked, staged, first, base, count, listed)
    else:
        _stage_run(values, factors, staged, first + low, base + low, span)
    return 0


@inlined
def _is_close(values: Table, listed: int, count: int, low: int, span: int) -> bool:
    """Whether all the rows lie in this span, and taking the whole of it is quicker than taking each."""
    if span * values.length > count * (values.length + _ROW_VALUES):
        return False
    outside = 0
    for at in range(count if listed else 0):
        outside += unsigned(_element(listed, at) - low) >= unsigned(max(0, span))
    return not outside


@inlined
def _stage_run(values: Table, factors: Array, staged: Staged, first: int, base: int, count: int) -> None:
    missing = 0
    for at in range(count):
        missing += staged.rows[unsigned(base + at)] != first + at
        staged.rows[unsigned(base + at)] = first + at
    if missing:
        _copy_rows(values, first, staged.values, base, count)
        for at in range(count if len(factors) else 0):
            staged.factors[unsigned(base + at)] = factors[unsigned(first + at)]


@inlined
def _stage_scattered(
    values: Table, factors: Array, picked: Array, staged: Staged, first: int, base: int, count: int, listed: int
) -> None:
    ahead = 1 + _AHEAD_BYTES // max(128, values.length * values.size)
    for at in range(-ahead, count):
        if at + ahead < count:
            _fetch_row(values, _stored_row(picked, first + _offset(listed, at + ahead)))
        if at < 0:
            continue
        offset = _offset(listed, at)
        place = unsigned(base + offset)
        if staged.rows[place] != first + offset:
            staged.rows[place] = first + offset
            row = _stored_row(picked, first + offset)
            _copy_rows(values, row, staged.values, base + offset, signed(1))
            if len(factors):
                staged.factors[place] = factors[unsigned(row)]


@kernel
def widen(
    narrow: Table,  # read: n rows
    wide: Table,  # written: n rows of float32
    n: int,  # read
) -> None:
    _copy_rows(narrow, signed(0), wide, signed(0), n)


@inlined
def _offset(listed: int, at: int) -> int:
    return _element(listed, at) if listed else at


@inlined
def _stored_row(picked: Array, row: int) -> int:
    return picked[unsigned(row)] if len(picked) else row


@inlined
def _fetch_row(table: Table, row: int) -> None:
    for offset in range(0, min(_AHEAD_BYTES, table.length * table.size + 63), 64):
        fetch(table.address + row * table.stride + offset)


@inlined
def _copy_rows(source: Table, row: int, target: Table, place: int, count: int) -> None:
    """Rows with no gaps between them go as one. Several are likely to be followed by the next, so those are fetched."""
    ahead = _RUN_AHEAD_BYTES if count > 1 else 0
    joined = source.stride == source.length * source.size
    for at in range(1 if joined else count):
        start = source.address + (row + at) * source.stride
        length = source.length * (count if joined else 1)
        _copy(source.coding, start, target.address + (place + at) * target.stride, length, ahead)


@intrinsic
def _element(_: Any, address: Any, at: Any) -> Any:
    """From a list of 32-bit integers."""

    def write(e: Emitter, address: Any, at: Any) -> Any:
        element = e.builder.gep(e.builder.inttoptr(address, INT.as_pointer()), [at])
        return e.builder.zext(e.builder.load(element), e.result)

    return emitting(types.int64(types.int64, types.int64), write)


@intrinsic
def _copy(_: Any, coding: Any, source: Any, target: Any, count: Any, ahead: Any) -> Any:
    """Turn one value or more at an address into words at another. The last vector may overlap the one before.

    It prefetches what lies `ahead` bytes past each value.
    """

    def write(e: Emitter, coding: Any, source: Any, target: Any, count: Any, ahead: Any) -> None:
        build = e.builder
        word = count.type

        def pointer(address: Any, bits: int, at: Any, lanes: int) -> Any:
            place = build.add(address, build.mul(at, word(bits // 8)))
            return build.inttoptr(place, ir.VectorType(ir.IntType(bits), lanes).as_pointer())

        for number, (bits, widened) in _WIDENINGS.items():
            with build.if_then(build.icmp_signed("==", coding, word(number))):
                for lanes, most in ((LANES, 2**62), (4, LANES), (1, 4)):
                    last = build.sub(count, word(lanes))
                    suits = build.icmp_unsigned("<", last, word(most - lanes))
                    steps = build.udiv(build.add(count, word(lanes - 1)), word(lanes))
                    with build.if_then(suits), e.loop(steps) as step:
                        at = build.mul(step, word(lanes))
                        at = build.select(build.icmp_signed("<", at, last), at, last)
                        e.prefetch(pointer(build.add(source, ahead), bits, at, lanes))
                        words = ir.VectorType(INT, lanes)
                        wide = widened(build, build.load(pointer(source, bits, at, lanes), align=1), words)
                        build.store(build.bitcast(wide, words), pointer(target, 32, at, lanes), align=1)

    return emitting(types.void(*[types.int64] * 5), write)


def _floats(words: Any) -> Any:
    return ir.VectorType(ir.FloatType(), words.count)


def _from_half(build: Any, bits: Any, words: Any) -> Any:
    """Without an instruction for it, LLVM would call a library that numba does not link."""
    if FAMILY != "portable":
        return build.fpext(build.bitcast(bits, ir.VectorType(ir.HalfType(), words.count)), _floats(words))
    bits = build.zext(bits, words)
    magnitude = build.and_(bits, words(0x7FFF))
    finite = build.icmp_signed("<", magnitude, words(0x7C00))
    bias = build.select(finite, words(112 << 23), words(224 << 23))
    normal = build.add(build.shl(magnitude, words(13)), bias)
    subnormal = build.fmul(build.sitofp(magnitude, _floats(words)), _floats(words)(2.0**-24))
    wide = build.select(build.icmp_signed("<", magnitude, words(0x400)), build.bitcast(subnormal, words), normal)
    return build.or_(wide, build.shl(build.xor(bits, magnitude), words(16)))


_WIDENINGS: dict[int, tuple[int, Any]] = {
    WORDS: (32, lambda build, bits, words: bits),
    FLOAT16: (16, _from_half),
    BFLOAT16: (16, lambda build, bits, words: build.shl(build.zext(bits, words), words(16))),
    INT8: (8, lambda build, bits, words: build.sitofp(bits, _floats(words))),
    UINT8: (8, lambda build, bits, words: build.uitofp(bits, _floats(words))),
}
"""For each coding: the bits of a value, and what turns a vector of those into one as large as `words`."""
