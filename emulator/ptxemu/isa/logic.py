"""Logic and shifts. A shift reads its whole count, and from the width up it shifts every bit out."""

from ptxemu.isa.bits import bit_count
from ptxemu.isa.form import Form
from ptxemu.isa.integer import INTEGERS
from ptxemu.isa.notation import Since, pure
from ptxemu.numeric.lanes import Lanes

BITS = "b16 b32 b64"
_LOGICAL = f"pred {BITS}"


def combine(operation: str, a: Lanes, b: Lanes) -> Lanes:
    return a & b if operation == "and" else a | b if operation == "or" else a ^ b


@pure("and.type d, a, b", type=_LOGICAL)
@pure("or.type d, a, b", type=_LOGICAL)
@pure("xor.type d, a, b", type=_LOGICAL)
def bitwise(form: Form, a: Lanes, b: Lanes) -> Lanes:
    return combine(form.opcode, a, b)


@pure("not.type d, a", type=_LOGICAL)
def not_(form: Form, a: Lanes) -> Lanes:
    return ~a


@pure("cnot.type d, a", type=BITS)
def cnot(form: Form, a: Lanes) -> Lanes:
    return (a == 0).to(a.width)


def _truth_table(table: int, first: Lanes, *others: Lanes) -> Lanes:
    """The table's upper half applies where `first` has ones, and its lower half elsewhere."""
    if not others:
        return ~first if table == 0b01 else first if table == 0b10 else first.constant(-1 if table else 0)
    upper, lower = divmod(table, 1 << (1 << len(others)))
    where_clear = _truth_table(lower, *others)
    return where_clear if upper == lower else where_clear ^ (first & _truth_table(upper ^ lower, *others))


@pure("lop3.b32 d, a, b, c, #table", since=Since(4.3, 50))
def lop3(form: Form, a: Lanes, b: Lanes, c: Lanes) -> Lanes:
    return _truth_table(form.immediate("table") & 0xFF, a, b, c)


@pure("lop3.boolop.b32 d|p:pred, a, b, c, #table, q:pred", boolop="or and", since=Since(8.2, 70))
def lop3_with_predicate(form: Form, a: Lanes, b: Lanes, c: Lanes, q: Lanes) -> tuple[Lanes, Lanes]:
    d = lop3(form, a, b, c)
    return d, combine(form["boolop"], d != 0, q)


@pure(
    "shf.direction.mode.b32 d, a, b, c:u32",
    anchored=True,
    direction="l r",
    mode="clamp wrap",
    since=Since(3.1, 32),
)
def shf(form: Form, a: Lanes, b: Lanes, c: Lanes) -> Lanes:
    count = bit_count(form, c)
    return (b << count) | (a >> 32 - count) if "l" in form else (b << 32 - count) | (a >> count)


@pure("shl.type d, a, b:u32", type=BITS)
def shl(form: Form, a: Lanes, b: Lanes) -> Lanes:
    return a << b


@pure("shr.type d, a, b:u32", type=f"{BITS} {INTEGERS}")
def shr(form: Form, a: Lanes, b: Lanes) -> Lanes:
    return a.shift_right_signed(b) if form.type.signed else a >> b
