"""Writes one function in LLVM's textual IR. Its values are `Lanes`, so a meaning traces itself."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from ptxemu.machine.batch import VECTOR
from ptxemu.native import compiler
from ptxemu.numeric.lanes import Lanes, select

_BINARY = {"add": "add", "subtract": "sub", "multiply": "mul", "and": "and", "or": "or", "xor": "xor"}
_COMPARISONS = {"equal": "eq", "unequal": "ne", "less": "ult", "less_signed": "slt"}
_SHIFTS = {"shift_left": "shl", "shift_right": "lshr"}
_HOST_BINARY = {"host_add": "fadd", "host_multiply": "fmul", "host_divide": "fdiv"}
_FLOATS = {32: "float", 64: "double"}


class Value(Lanes):
    """A vector of VECTOR lanes, or a scalar. Addresses are 64-bit integers."""

    __slots__ = ("code", "is_vector", "name", "width")

    def __init__(self, code: Code, name: str, width: int, *, is_vector: bool) -> None:
        self.code, self.name, self.width, self.is_vector = code, name, width, is_vector

    def __str__(self) -> str:
        return f"{self.type_of(self.width)} {self.name}"

    def type_of(self, element: int | str) -> str:
        """A type of this value's shape."""
        return _type(element, self.is_vector)

    def constant(self, value: int, width: int | None = None) -> Lanes:
        return self.code.constant(value, width or self.width, is_vector=self.is_vector)

    def has_host_fma(self) -> bool:
        return compiler.has_fma()

    def lookup(self, table: tuple[int, ...], width: int) -> Lanes:
        size = max(width, 8)
        offsets = self.to(64).minimum(len(table) - 1) * (size // 8)
        start = self.code.table(table, size)
        entries = [self.code.load(size, start + offset) for offset in self.code.elements(offsets)]
        return (self.code.vector(entries) if self.is_vector else entries[0]).to(width)

    def primitive(self, name: str, width: int, *others: Lanes) -> Lanes:
        result = self.type_of(width)
        other = _value(others[0]) if others else self
        if name in _BINARY:
            return self._apply(width, f"{_BINARY[name]} {self}, {other.name}")
        if name in _COMPARISONS:
            return self._apply(1, f"icmp {_COMPARISONS[name]} {self}, {other.name}")
        if name in _SHIFTS:  # LLVM leaves a count past the width undefined
            return select(other < width, self._apply(width, f"{_SHIFTS[name]} {self}, {other.name}"), 0)
        if name.startswith("host_"):
            return self._on_floats(name, width, [self, *map(_value, others)])
        match name:
            case "not":
                return self ^ -1
            case "divide":  # and a zero divisor is a signal
                quotient = self._apply(width, f"udiv {self}, {_value(other.maximum(1)).name}")
                return select(other == 0, 0, quotient)
            case "shift_right_signed":
                return self._apply(width, f"ashr {self}, {_value(other.minimum(width - 1)).name}")
            case "leading_zeros":
                return self._apply(width, self.code.intrinsic("ctlz", result, str(self), "i1 false"))
            case "popcount":
                return self._apply(width, self.code.intrinsic("ctpop", result, str(self)))
            case "select":
                return self._apply(width, f"select {self}, {other}, {others[1]}")
            case "resize":
                return self._apply(width, f"{'zext' if width > self.width else 'trunc'} {self} to {result}")
            case "extend_sign":
                return self._apply(width, f"sext {self} to {result}")
        raise NotImplementedError(name)

    def _apply(self, width: int, instruction: str) -> Value:
        return Value(self.code, self.code.assign(instruction), width, is_vector=self.is_vector)

    def _on_floats(self, name: str, width: int, operands: list[Value]) -> Lanes:
        source, result = self.type_of(_FLOATS[self.width]), self.type_of(_FLOATS[width])
        numbers = [self.code.assign(f"bitcast {operand} to {source}") for operand in operands]
        if name in _HOST_BINARY:
            instruction = f"{_HOST_BINARY[name]} {source} {', '.join(numbers)}"
        elif name == "host_convert":
            instruction = f"{'fpext' if width == 64 else 'fptrunc'} {source} {numbers[0]} to {result}"
        else:
            instruction = self.code.intrinsic(
                name[len("host_") :], result, *(f"{source} {n}" for n in numbers)
            )
        return self._apply(
            width, f"bitcast {result} {self.code.assign(instruction)} to {self.type_of(width)}"
        )


class Variable:
    """A value that changes. LLVM turns it back into registers."""

    def __init__(self, code: Code, initial: Lanes) -> None:
        self._code, self._example = code, _value(initial)
        self._slot = code.allocate(self._example.type_of(initial.width))
        self.set(initial)

    def get(self) -> Lanes:
        example = self._example
        name = self._code.assign(f"load {example.type_of(example.width)}, ptr {self._slot}")
        return Value(self._code, name, example.width, is_vector=example.is_vector)

    def set(self, value: Lanes | int) -> None:
        self._code.emit(f"store {self._example.like(value)}, ptr {self._slot}")


class Code:
    """A function from 64-bit integers to one."""

    def __init__(self, parameters: int) -> None:
        self.parameters: list[Lanes] = [
            Value(self, f"%p{index}", 64, is_vector=False) for index in range(parameters)
        ]
        self._globals: dict[str, None] = {}
        self._entry: list[str] = []
        self._body: list[str] = []
        self._count = 0

    def text(self) -> str:
        """The module, with the function named `compiler.PLACEHOLDER`."""
        head = f"define i64 @{compiler.PLACEHOLDER}({', '.join(map(str, self.parameters))}) nounwind {{"
        return "\n".join([*self._globals, head, *self._entry, *self._body, "ret i64 0", "}"])

    def emit(self, line: str) -> None:
        self._body.append(line)

    def assign(self, instruction: str) -> str:
        name = f"%{self.fresh()}"
        self.emit(f"{name} = {instruction}")
        return name

    def fresh(self) -> str:
        self._count += 1
        return f"v{self._count}"

    def allocate(self, type_name: str) -> str:
        name = f"%{self.fresh()}"
        self._entry.append(f"{name} = alloca {type_name}")
        return name

    def intrinsic(self, name: str, result: str, *arguments: str) -> str:
        """A call. LLVM declares its intrinsics by itself, from the types."""
        return f"call {result} @llvm.{name}({', '.join(arguments)})"

    # Values

    def constant(self, value: int, width: int = 64, *, is_vector: bool = False) -> Lanes:
        bits = value % (1 << width)
        return Value(self, f"splat (i{width} {bits})" if is_vector else str(bits), width, is_vector=is_vector)

    def table(self, entries: Sequence[int], width: int) -> Lanes:
        """The address of a constant array."""
        name = f"@{self.fresh()}"
        listed = ", ".join(f"i{width} {entry % (1 << width)}" for entry in entries)
        self._globals[f"{name} = private constant [{len(entries)} x i{width}] [{listed}]"] = None
        return Value(self, self.assign(f"ptrtoint ptr {name} to i64"), 64, is_vector=False)

    def vector(self, elements: Sequence[Lanes]) -> Lanes:
        vector = Value(self, "poison", elements[0].width, is_vector=True)
        for index, element in enumerate(elements):
            vector = Value(
                self,
                self.assign(f"insertelement {vector}, {element}, i32 {index}"),
                vector.width,
                is_vector=True,
            )
        return vector

    def splat(self, scalar: Lanes) -> Lanes:
        return self.vector([scalar] * VECTOR)

    def elements(self, value: Lanes) -> list[Lanes]:
        if not _value(value).is_vector:
            return [value]
        names = [self.assign(f"extractelement {value}, i32 {index}") for index in range(VECTOR)]
        return [Value(self, name, value.width, is_vector=False) for name in names]

    def reduce(self, operation: str, vector: Lanes) -> Lanes:
        """`and`, `or` or `umin`, across the lanes."""
        if not _value(vector).is_vector:
            return vector
        call = self.intrinsic(f"vector.reduce.{operation}", f"i{vector.width}", str(vector))
        return Value(self, self.assign(call), vector.width, is_vector=False)

    # Memory

    def load(self, width: int, address: Lanes, *, is_vector: bool = False) -> Lanes:
        name = self.assign(f"load {_type(width, is_vector)}, {self._pointer(address)}, align 1")
        return Value(self, name, width, is_vector=is_vector)

    def store(self, address: Lanes, value: Lanes) -> None:
        self.emit(f"store {value}, {self._pointer(address)}, align 1")

    def clear(self, address: Lanes, size: Lanes) -> None:
        self.emit(self.intrinsic("memset", "void", self._pointer(address), "i8 0", str(size), "i1 false"))

    def _pointer(self, address: Lanes) -> str:
        return "ptr " + self.assign(f"inttoptr {address} to ptr")

    # Control

    def call(self, function: Lanes, *arguments: Lanes) -> Lanes:
        pointer = self._pointer(function).removeprefix("ptr ")
        return Value(
            self, self.assign(f"call i64 {pointer}({', '.join(map(str, arguments))})"), 64, is_vector=False
        )

    def give(self, result: Lanes | int) -> None:
        self.emit(f"ret {self.constant(result) if isinstance(result, int) else result}")
        self.emit(f"{self.fresh()}:")

    def label(self) -> str:
        """A place that `jump` can go back to."""
        name = self.fresh()
        self.emit(f"br label %{name}\n{name}:")
        return name

    def jump(self, label: str) -> None:
        self.emit(f"br label %{label}\n{self.fresh()}:")

    @contextmanager
    def when(self, condition: Lanes) -> Iterator[None]:
        inside, after = self.fresh(), self.fresh()
        self.emit(f"br {condition}, label %{inside}, label %{after}\n{inside}:")
        yield
        self.emit(f"br label %{after}\n{after}:")

    @contextmanager
    def loop(self, start: Lanes | int, stop: Lanes, step: int = 1) -> Iterator[Lanes]:
        counter = Variable(self, stop.like(start))
        top = self.label()
        index = counter.get()
        with self.when(index < stop):
            yield index
            counter.set(index + step)
            self.jump(top)


def _type(element: int | str, is_vector: bool) -> str:
    name = f"i{element}" if isinstance(element, int) else element
    return f"<{VECTOR} x {name}>" if is_vector else name


def _value(lanes: Lanes) -> Value:
    assert isinstance(lanes, Value)
    return lanes
