"""One element of D: the card's bits, their rivals, and what the manual permits besides."""

from collections.abc import Mapping, Sequence
from functools import lru_cache

from ptxconform.model.answers import Answer, Certainty, Loose, Terms, or_manual, unsettled
from ptxconform.model.matrix import MatrixForm
from ptxconform.oracle.floats import F16, F32, F64, FORMATS, MODES
from ptxconform.oracle.matrix import sums
from ptxconform.oracle.matrix.bounds import Permitted, permitted
from ptxconform.oracle.matrix.sums import Rules

Vector = tuple[int, ...]
_OPEN_SUM = "the manual leaves the order and rounding of a matrix sum open"
_OPAQUE_TF32 = "the manual leaves the layout of tf32 open"

Questions = Mapping[str, Mapping[str, Rules]]
"""The rival rules of each open question, the likeliest first."""
SUBNORMALS: Questions = {
    "the exponent of a subnormal in a tensor-core sum": {
        "the format's least": Rules(),
        "that of its leading bit": Rules(normalises_subnormals=True),
    }
}
F32_UNDERFLOW: Questions = {
    "the finest bit of an f32 tensor-core sum": {
        f"2**{finest}": Rules(f32_finest=finest) for finest in range(-156, -149)
    },
    "the sign of a negative f32 tensor-core sum that rounds to zero": {
        "+0": Rules(),
        "-0": Rules(f32_negative_zero=True),
    },
}
F16_UNDERFLOW: Questions = {
    "the finest bit of an f16 tensor-core sum": {
        f"2**{finest}": Rules(f16_finest=finest) for finest in (-44, -45, *range(-43, -37))
    }
}
F16_PRECISION: Questions = {
    "the bits that an f16 tensor-core sum keeps": {
        f"{width} below the largest exponent{', cut to 24 in all' * cut}": Rules(
            f16_width=width, f16_cut_first=cut
        )
        for cut in (False, True)
        for width in (24, 23, 25)
    }
}
LEADING_ZERO: Questions = {
    "the start of an f32 sum in mma.m8n8k4": {"+0": Rules(), "the first product": Rules(leading_zero=False)}
}


def dot(form: MatrixForm, a: Vector, b: Vector, c: int) -> Answer:
    if form.types["d"] == "s32":
        return _integer_dot(form, a, b, c)
    if form.types["d"] == "f64":
        return _double_dot(a, b, c, next(filter(form.has, MODES), "rn"))
    types = form.types["a"], form.types["c"], form.types["d"]
    # No card's answer is published for these; they are read from the compiler's output.
    unrecorded = form.has("wmma") and (form.m != form.n or form.types["c"] != form.types["d"])
    return _float_dot(a, b, c, types, form.copies > 1, Certainty.UNKNOWN if unrecorded else Certainty.KNOWN)


def bits_of(answer: Answer) -> int:
    return answer.bits if isinstance(answer, Loose) else answer


@lru_cache(maxsize=1 << 15)
def _float_dot(
    a: Vector, b: Vector, c: int, types: tuple[str, ...], routine: bool, certainty: Certainty
) -> Answer:
    atype, ctype, dtype = types
    products = [sums.multiply(sums.term(atype, x), sums.term(atype, y)) for x, y in zip(a, b, strict=True)]
    terms = [*products, sums.term(ctype, c)]

    def under(rules: Rules) -> int:
        if routine:
            return sums.routine_sum(a, b, c, types, rules)
        return sums.tensor_sum(products, c, types, rules)

    bits = under(Rules())
    reason, allowed = _OPEN_SUM, permitted(terms, ctype, dtype)
    if any(operand % (1 << FORMATS[atype].padding) for operand in (*a, *b)):
        reason, allowed = _OPAQUE_TF32, Permitted(anything=True)
    outcomes = {
        question: {name: under(rules) for name, rules in rivals.items()}
        for question, rivals in (
            LEADING_ZERO if routine else _questions(terms, ctype == dtype == "f16")
        ).items()
    }
    disputed = [question for question, rivals in outcomes.items() if set(rivals.values()) != {bits}]
    if len(disputed) == 1:
        return _loose(bits, disputed[0], Certainty.UNSETTLED, allowed, outcomes[disputed[0]])
    # A value that hangs on two questions must strike out the rivals of neither.
    return _loose(bits, reason, Certainty.UNKNOWN if disputed else certainty, allowed, {})


def _questions(terms: Sequence[sums.Term], in_f16: bool) -> Questions:
    """Those that can bear on the sum."""
    least = (F16 if in_f16 else F32).min_exponent
    tiny = any(each.value and (each.leading_zeros or each.exponent < least) for each in terms)
    near_underflow = {**SUBNORMALS, **(F16_UNDERFLOW if in_f16 else F32_UNDERFLOW)} if tiny else {}
    return {**near_underflow, **(F16_PRECISION if in_f16 else {})}


def _loose(
    bits: int, reason: str, certainty: Certainty, allowed: Permitted, rivals: Mapping[str, int]
) -> Answer:
    if allowed.bounds == (bits, bits) and not rivals:
        return bits
    columns = {**rivals, **dict(zip(("low", "high"), allowed.bounds, strict=False))}
    terms = Terms(reason, certainty, allowed.any_nan, allowed.anything, tuple(columns))
    return Loose(bits, terms, tuple(columns.values()))


@lru_cache(maxsize=1 << 13)
def _double_dot(a: Vector, b: Vector, c: int, mode: str) -> Answer:
    """The card chains fused multiply-adds in ascending order. The manual fixes all but the order."""
    factors = list(zip(a, b, strict=True))
    bits = c
    for x, y in factors:
        bits = _fma(x, y, bits, mode)
    results = _in_every_order(factors, c, mode)
    numbers = [result for result in results if not F64.is_nan(result)]
    if len(numbers) < len(results):
        allowed = Permitted(any_nan=not numbers, anything=bool(numbers))
    else:
        numbers.sort(key=lambda result: (F64.rank(result), not F64.is_negative(result)))
        allowed = Permitted((numbers[0], numbers[-1]))
    return _loose(bits, _OPEN_SUM, Certainty.UNKNOWN if F64.is_nan(bits) else Certainty.KNOWN, allowed, {})


def _in_every_order(factors: list[tuple[int, int]], c: int, mode: str) -> set[int]:
    if not factors:
        return {c}
    return {
        result
        for index, (x, y) in enumerate(factors)
        for result in _in_every_order(factors[:index] + factors[index + 1 :], _fma(x, y, c, mode), mode)
    }


@lru_cache(maxsize=256)
def _fma(a: int, b: int, c: int, mode: str) -> int:
    if nans := [operand for operand in (c, b, a) if F64.is_nan(operand)]:
        return nans[0] | F64.quiet
    sign = (a ^ b) & F64.sign
    if F64.is_infinite(a) or F64.is_infinite(b):
        invalid = F64.is_zero(a) or F64.is_zero(b) or c == (sign ^ F64.sign) | F64.infinity
        return F64.sign | F64.infinity | F64.quiet if invalid else sign | F64.infinity
    if F64.is_infinite(c):
        return c
    if exact := F64.value(a) * F64.value(b) + F64.value(c):
        return F64.round(exact, mode)
    return (sign | c if mode == "rm" else sign & c) & F64.sign


def _integer_dot(form: MatrixForm, a: Vector, b: Vector, c: int) -> Answer:
    # A load of single bits names no operation, and its probe uses xor, the older of the two.
    if form.types["a"] == "b1" and not form.has("and"):
        products = [x ^ y for x, y in zip(a, b, strict=True)]
    else:
        products = [x * y for x, y in zip(_integers(form, "a", a), _integers(form, "b", b), strict=True)]
    if not form.has("satfinite"):
        return (c + sum(products)) % 2**32
    (start,) = _integers(form, "c", (c,))

    def clamped_every(count: int) -> int:
        total = start
        for first in range(0, len(products), count):
            total = min(max(total + sum(products[first : first + count]), -(2**31)), 2**31 - 1)
        return total % 2**32

    step, once = 128 // form.bits("a"), clamped_every(len(products))
    if form.bits("a") == 8 and not form.sparse:
        return or_manual(clamped_every(step), once, "the card clamps after every 128 bits of K")
    question = f"when {'sparse' if form.sparse else '4-bit'} .satfinite clamps"
    rivals = {"every 128 stored bits": clamped_every(step), "at the end": once}
    if form.sparse:
        rivals["every 64 stored bits"] = clamped_every(step // 2)
    answer = unsettled(question, rivals)
    if isinstance(answer, int):
        return answer
    terms = Terms(question, Certainty.UNSETTLED, columns=(*rivals, "manual"))
    return Loose(answer.bits, terms, (*answer.values, once))


def _integers(form: MatrixForm, operand: str, elements: Vector) -> list[int]:
    sign = 1 << form.bits(operand) - 1 if form.types[operand].startswith("s") else 0
    return [(bits ^ sign) - sign for bits in elements]
