"""From an exact value to a float instruction's answer: round, flush, then clamp. And which NaN comes out."""

from collections.abc import Mapping
from fractions import Fraction

from ptxconform.model.answers import Answer, any_nan, or_manual, unsettled
from ptxconform.oracle.floats import F16, F32, F64, Format
from ptxconform.oracle.scalar import Mnemonic


def rounded(op: Mnemonic, form: Format, value: Fraction) -> Answer:
    """For a value other than zero, whose sign the operation would have to give."""
    bits = form.round(value, op.mode)
    if "ftz" not in op or form.magnitude(bits) > form.smallest_normal:
        return clamped(op, form, bits)
    # Just under the smallest normal number, it matters when a result is judged to be subnormal.
    limit, zero = form.value(form.smallest_normal), bits & form.sign
    rivals = {
        "after rounding with an unlimited exponent": (
            zero if abs(form.round_unbounded(value, op.mode)) < limit else bits
        ),
        "after rounding to a subnormal": form.flush(bits),
    }
    if form is F16:  # Recordings rule this one out for f32.
        rivals["before rounding"] = zero if abs(value) < limit else bits
    return one_of(op, form, f"when .ftz judges an {form.name} result", rivals)


def rounded_once_or_twice(op: Mnemonic, form: Format, value: Fraction, question: str) -> Answer:
    single = F32.round(value, op.mode)
    once = form.round(value, op.mode)
    twice = form.round(F32.value(single), op.mode) if F32.is_finite(single) else once
    return one_of(op, form, question, {"once": once, "through f32": form.with_sign(twice, value < 0)})


def one_of(op: Mnemonic, form: Format, question: str, rivals: Mapping[str, int]) -> Answer:
    results = {name: _clamp(op, form, bits) for name, bits in rivals.items()}
    if len(set(results.values())) > 1:
        return unsettled(question, results)
    return clamped(op, form, next(iter(rivals.values())))


def clamped(op: Mnemonic, form: Format, bits: int) -> Answer:
    """For a result that is no NaN."""
    if bits == form.sign:
        return or_manual(
            _clamp(op, form, bits), bits, "the manual does not say that a clamp turns -0 into +0"
        )
    return _clamp(op, form, bits)


def _clamp(op: Mnemonic, form: Format, bits: int) -> int:
    if ("sat" in op or "relu" in op) and form.is_negative(bits):
        return 0
    if "sat" in op:
        return min(bits, form.one)
    if "satfinite" in op and form.is_infinite(bits):
        return form.with_sign(form.largest, form.is_negative(bits))
    return bits


def not_a_number(op: Mnemonic, form: Format, **sources: int) -> Answer:
    """Only f64 passes on a NaN from among `sources`, which come in their likeliest order of priority."""
    if "sat" in op:
        return 0
    if "relu" in op or "NaN" in op:
        return form.canonical_nan
    if form is not F64:
        return any_nan(form.canonical_nan)
    nans = {name: bits | form.quiet for name, bits in sources.items() if form.is_nan(bits)}
    if len(set(nans.values())) > 1:
        return unsettled("which of several f64 NaNs wins", nans, any_nan=True)
    return any_nan(next(iter(nans.values()), form.sign | form.infinity | form.quiet))
