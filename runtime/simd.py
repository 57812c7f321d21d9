"""Write vector code for kernels as ordinary Python expressions.

A function marked `@vector_code` runs once, when its caller is compiled. Its arrays arrive as `Memory` and its
numbers as `Value`, and each operation on them emits generic LLVM instructions. So a Python `for` or `if` unrolls
or chooses at compile time, while `loop` and `branches` act at run time. Nothing here checks bounds.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from functools import partial
from types import SimpleNamespace
from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils, codegen
from numba.extending import intrinsic

CPU_FEATURES = (
    codegen.get_host_cpu_features() if numba.config.CPU_FEATURES is None else numba.config.CPU_FEATURES
).split(",")
LANES = 16 if "+avx512f" in CPU_FEATURES else 8 if "+avx2" in CPU_FEATURES else 4
"""How many 32-bit numbers one register holds."""

U8, U16, U32, U64 = (ir.IntType(bits) for bits in (8, 16, 32, 64))
F32, F64 = ir.FloatType(), ir.DoubleType()

_builder: ContextVar[Any] = ContextVar("builder")


def vector_code(function: Callable[..., Value | None]) -> Callable[..., Any]:
    """Make `function` callable from kernels. It stores to its arrays, and if annotated so returns an integer."""
    declared = inspect.signature(function)
    returns = declared.return_annotation in (Value, "Value")

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        _builder.set(builder)
        result = function(*map(partial(_wrap, context), signature.args, arguments))
        return None if result is None else result.cast(U64).ir

    def typed(_: Any, *kinds: Any) -> Any:
        return (numba.types.int64 if returns else numba.types.void)(*kinds), generate

    context = inspect.Parameter("typing_context", inspect.Parameter.POSITIONAL_OR_KEYWORD)
    typed.__dict__["__signature__"] = inspect.Signature([context, *declared.parameters.values()])
    typed.__name__ = function.__name__
    return intrinsic(prefer_literal=False)(typed)  # type: ignore[no-any-return]


def _wrap(context: Any, kind: Any, argument: Any) -> Any:
    """An argument as vector code sees it. Named tuples and items of structured arrays keep their fields."""
    builder = _builder.get()
    match kind:
        case numba.types.Array():
            return Memory(context.make_array(kind)(context, builder, argument).data, context.get_data_type(kind.dtype))
        case numba.types.BaseNamedTuple():
            fields = (_wrap(context, field, builder.extract_value(argument, i)) for i, field in enumerate(kind))
            return kind.instance_class(*fields)
        case numba.types.Record():
            record = SimpleNamespace()
            for name, field in kind.members:
                stored = (Memory(argument, U8) + kind.offset(name)).view(context.get_data_type(field))[0]
                setattr(record, name, _wrap(context, field, stored.ir))
            return record
        case numba.types.Integer():
            return Value(context.cast(builder, argument, kind, numba.types.int64))
        case numba.types.NoneType():
            return None
    return Value(argument)


def _operator(on_integers: str, on_floats: str = "") -> Callable[[Value, Operand], Value]:
    def apply(self: Value, other: Operand) -> Value:
        instruction = getattr(_builder.get(), on_floats if self.is_float else on_integers)
        return Value(instruction(self.ir, self.like(other).ir))

    return apply


def _comparison(symbol: str) -> Callable[[Value, Operand], Value]:
    def apply(self: Value, other: Operand) -> Value:
        compare = _builder.get().fcmp_ordered if self.is_float else _builder.get().icmp_signed
        return Value(compare(symbol, self.ir, self.like(other).ir))

    return apply


class Value:
    """A number or a vector of numbers in a register. A comparison with NaN is false, and `>>` shifts in zeros."""

    def __init__(self, value: Any) -> None:
        self.ir = value
        self.lanes: int | None = value.type.count if isinstance(value.type, ir.VectorType) else None
        self.element = value.type.element if self.lanes else value.type
        self.is_float = not isinstance(self.element, ir.IntType)

    __add__ = __radd__ = _operator("add", "fadd")
    __mul__ = __rmul__ = _operator("mul", "fmul")
    __sub__ = _operator("sub", "fsub")
    __truediv__ = _operator("udiv", "fdiv")
    __and__ = _operator("and_")
    __or__ = _operator("or_")
    __xor__ = _operator("xor")
    __lshift__ = _operator("shl")
    __rshift__ = _operator("lshr")
    __lt__ = _comparison("<")
    __le__ = _comparison("<=")
    __gt__ = _comparison(">")
    __ge__ = _comparison(">=")
    equals = _comparison("==")

    def above(self, other: Value) -> Value:
        """`>` for unsigned integers."""
        return Value(_builder.get().icmp_unsigned(">", self.ir, other.ir))

    def __invert__(self) -> Value:
        return Value(_builder.get().xor(self.ir, self.like(-1).ir))

    def __abs__(self) -> Value:
        bits = self.view(U32 if self.element == F32 else U64)
        all_but_sign: int = (1 << bits.element.width - 1) - 1
        return (bits & all_but_sign).view(self.element)

    def __bool__(self) -> bool:
        raise TypeError("A Value is known only at run time: use `select` or `branches`.")

    def like(self, other: Operand) -> Value:
        """`other` with this value's type, repeated over the lanes."""
        if not isinstance(other, Value):
            return constant(other, self.element, self.lanes)
        if other.lanes == self.lanes:
            return other.cast(self.element)
        return vector([other.cast(self.element)]).shuffle([0] * (self.lanes or 1))

    def cast(self, element: Any) -> Value:
        """Float to float, or unsigned integer to unsigned integer."""
        if element == self.element:
            return self
        narrow, widen = ("fptrunc", "fpext") if self.is_float else ("trunc", "zext")
        instruction = getattr(_builder.get(), narrow if size_of(element) < size_of(self.element) else widen)
        return Value(instruction(self.ir, _type(element, self.lanes)))

    def view(self, element: Any) -> Value:
        """The same bits as numbers of another type."""
        lanes = self.lanes and self.lanes * size_of(self.element) // size_of(element)
        return Value(_builder.get().bitcast(self.ir, _type(element, lanes)))

    def shuffle(self, lanes: Sequence[int], other: Value | None = None) -> Value:
        """The given lanes of this vector, followed by those of `other`."""
        order = ir.Constant(ir.VectorType(U32, len(lanes)), list(lanes))
        return Value(_builder.get().shuffle_vector(self.ir, (self if other is None else other).ir, order))


Operand = Value | int | float


class Memory:
    """An address. Positions count elements, as in a flattened C-ordered array."""

    def __init__(self, pointer: Any, element: Any) -> None:
        self.pointer, self.element = _builder.get().bitcast(pointer, element.as_pointer()), element

    def __add__(self, position: Value | int) -> Memory:
        offset = position.cast(U64).ir if isinstance(position, Value) else U64(position)
        return Memory(_builder.get().gep(self.pointer, [offset]), self.element)

    def __getitem__(self, position: Value | int) -> Value:
        return self.load(position, None)

    def __setitem__(self, position: Value | int, value: Value) -> None:
        _builder.get().store(value.ir, Memory((self + position).pointer, value.ir.type).pointer, align=1)

    def load(self, position: Value | int, lanes: int | None = LANES) -> Value:
        kind = _type(self.element, lanes)
        return Value(_builder.get().load(Memory((self + position).pointer, kind).pointer, align=1, typ=kind))

    def view(self, element: Any) -> Memory:
        return Memory(self.pointer, element)


def constant(number: float, element: Any = U32, lanes: int | None = LANES) -> Value:
    return Value(ir.Constant(_type(element, lanes), [number] * lanes if lanes else number))


def vector(numbers: Sequence[Value]) -> Value:
    result = ir.Constant(ir.VectorType(numbers[0].element, len(numbers)), ir.Undefined)
    for lane, number in enumerate(numbers):
        result = _builder.get().insert_element(result, number.ir, U32(lane))
    return Value(result)


def select(condition: Value, if_true: Value, if_false: Operand) -> Value:
    return Value(_builder.get().select(condition.ir, if_true.ir, if_true.like(if_false).ir))


def select_bits(condition: Value, if_set: Value, if_clear: Value) -> Value:
    return if_clear ^ (condition & (if_set ^ if_clear))


def call(name: str, *arguments: Value) -> Value:
    """Call an LLVM intrinsic whose result has the type of its first argument."""
    builder, kinds = _builder.get(), [argument.ir.type for argument in arguments]
    function = cgutils.get_or_insert_function(builder.module, ir.FunctionType(kinds[0], kinds), name)
    return Value(builder.call(function, [argument.ir for argument in arguments]))


def any_lane(condition: Value) -> Value:
    return ~Value(_builder.get().bitcast(condition.ir, ir.IntType(condition.lanes))).equals(0)


def count_bits(bits: Value) -> Value:
    """The set bits of all lanes together."""
    counts = call(f"llvm.ctpop.v{bits.lanes}i{bits.element.width}", bits)
    while counts.lanes and (half := counts.lanes // 2):
        counts = counts.shuffle(range(half)) + counts.shuffle(range(half, 2 * half))
    return Value(_builder.get().extract_element(counts.ir, U32(0)))


def stack(element: Any, count: int) -> Memory:
    """Room for local values, which LLVM keeps in registers where it can."""
    slot = cgutils.alloca_once(_builder.get(), ir.ArrayType(element, count))
    slot.align = 64
    return Memory(slot, element)


def loop(start: Value | int, stop: Value | int, step: int = 1) -> Iterator[Value]:
    """A `range` at run time, which is not unrolled."""
    first, last = (constant(0, U64, None).like(end).ir for end in (start, stop))
    builder = _builder.get()
    with cgutils.for_range_slice(builder, first, last, U64(step)) as (index, _):
        yield Value(index)
        body = builder.block
    # Left to itself, LLVM unrolls short loops whole and then spills registers.
    hints = ir.MDValue(builder.module, [], str(len(builder.module.metadata)))
    hints.operands = hints, builder.module.add_metadata([ir.MetaDataString(builder.module, "llvm.loop.unroll.disable")])
    body.terminator.set_metadata("llvm.loop", hints)


def repeat_until(step: Callable[[], Value]) -> None:
    """Run `step` at least once, and until its result is true."""
    builder = _builder.get()
    again, done = builder.append_basic_block(), builder.append_basic_block()
    builder.branch(again)
    builder.position_at_end(again)
    builder.cbranch(step().ir, done, again)
    builder.position_at_end(done)


def branches(value: Value, limits: Sequence[int]) -> Iterator[int]:
    """Compile the body once for each limit, and run it for the first that `value` is within, or else the last."""
    if len(limits) == 1:
        yield limits[0]
        return
    with _builder.get().if_else((value <= limits[0]).ir) as (within, beyond):
        with within:
            yield limits[0]
        with beyond:
            yield from branches(value, limits[1:])


def prefetch(memory: Memory) -> None:
    """Start fetching this address into the cache."""
    builder, pointer = _builder.get(), memory.view(U8).pointer
    kind = ir.FunctionType(ir.VoidType(), [pointer.type, U32, U32, U32])
    builder.call(
        cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0"), [pointer, U32(0), U32(3), U32(1)]
    )


def current_builder() -> Any:
    """LLVM's own builder, for an instruction that is not wrapped here."""
    return _builder.get()


def size_of(element: Any) -> int:
    return 4 if element == F32 else 8 if element == F64 else int(element.width // 8)


def _type(element: Any, lanes: int | None) -> Any:
    return ir.VectorType(element, lanes) if lanes else element
