"""The integer arithmetic against MPFR, and the host's short cuts against the integer arithmetic."""

import gmpy2
import numpy as np
import pytest

from ptxemu.numeric import floats, hostfloat, nans, softfloat
from ptxemu.numeric.arrays import UNSIGNED, ArrayLanes, array_of
from ptxemu.numeric.formats import BF16, F16, F32, F64, TF32

FORMATS = pytest.mark.parametrize("format", [F16, BF16, F32, F64], ids=lambda format: format.name)
MODES = {"rn": gmpy2.RoundToNearest, "rz": gmpy2.RoundToZero, "rm": gmpy2.RoundDown, "rp": gmpy2.RoundUp}
OPERATIONS = {
    "add": (2, gmpy2.add),
    "multiply": (2, gmpy2.mul),
    "divide": (2, gmpy2.div),
    "fma": (3, gmpy2.fma),
    "sqrt": (1, gmpy2.sqrt),
}


def awkward(format, count, seed):
    """Short and nearly full fractions make ties. Exponents crowd around 1 and both ends of the range."""
    random = np.random.default_rng(seed)
    top, full = 2 * format.bias + 1, (1 << format.fraction_bits) - 1

    def between(low, high):
        return random.integers(low, high, count, endpoint=True).astype(np.uint64)

    def one_of(*choices):
        return np.choose(random.integers(len(choices), size=count), choices)

    cut = between(0, format.fraction_bits)
    fraction = one_of(between(0, full), between(0, full) >> cut << cut, between(0, 2), full - between(0, 2))
    middle = between(format.bias - 2, format.bias + 1)
    wide_middle = between(format.bias - format.precision - 2, format.bias + format.precision + 2)
    exponent = one_of(between(0, top), between(0, 2), between(top - 2, top), middle, middle, wide_middle)
    bits = (
        (between(0, 1) << format.width - 1) | (exponent * format.least_normal) | (fraction << format.padding)
    )
    return ArrayLanes(bits.astype(UNSIGNED[format.width]))


def operands_for(format, name, count):
    operands = [awkward(format, count, seed) for seed in range(OPERATIONS[name][0])]
    if name == "fma":  # A quarter of the addends all but cancel the product.
        product = softfloat.multiply(format, *operands[:2]) ^ format.sign_bit
        array_of(operands[2])[::4] = array_of(product)[::4]
    return operands


def values(format, lanes):
    """As f64, which holds every format exactly."""
    bits = array_of(lanes)
    if format is BF16:
        bits = bits.astype(np.uint32) << 16
    with np.errstate(invalid="ignore"):
        return bits.view(f"f{bits.itemsize}").astype(np.float64)


def by_mpfr(format, mode, operation, columns, ftz=False):
    exact = [[gmpy2.mpfr(value, 64) for value in column.tolist()] for column in columns]
    least = {} if ftz else {"emin": 2 - format.bias - format.fraction_bits, "subnormalize": True}
    with gmpy2.context(precision=format.precision, emax=format.bias + 1, round=MODES[mode], **least):
        results = [operation(*operands) for operands in zip(*exact, strict=True)]
    threshold = 2.0 ** (1 - format.bias) if ftz else 0
    return np.array([float(x) * 0 if -threshold < x < threshold else float(x) for x in results])


def assert_same(actual, expected, *operands):
    """Bit for bit, but for which NaN."""
    wrong = (actual.view(np.uint64) != expected.view(np.uint64)) & ~(np.isnan(actual) & np.isnan(expected))
    at = wrong.argmax()
    assert not wrong.any(), ([hex(array_of(x)[at]) for x in operands], actual[at].hex(), expected[at].hex())


@FORMATS
@pytest.mark.parametrize("name", OPERATIONS)
@pytest.mark.parametrize("ftz", [False, True], ids=["gradual", "ftz"])
def test_arithmetic_rounds_as_mpfr_does(format, name, ftz):
    operands = operands_for(format, name, 1500)
    columns = [values(format, format.flush(operand, ftz)) for operand in operands]
    for mode in MODES:
        actual = getattr(floats, name)(format, *operands, mode, ftz)
        assert_same(
            values(format, actual), by_mpfr(format, mode, OPERATIONS[name][1], columns, ftz), *operands
        )


@FORMATS
@pytest.mark.parametrize("name", OPERATIONS)
@pytest.mark.parametrize("count", [50_000, pytest.param(1_000_000, marks=pytest.mark.slow)])
def test_the_host_agrees_with_the_integers(format, name, count):
    operands = operands_for(format, name, count)
    if name == "fma" and not hostfloat.has_fma(format, operands[0]):
        pytest.skip("NumPy has no f64 fma, so there is no short cut to test")
    for options in [{}] if name == "sqrt" else [{}, {"ftz": True}]:
        operands = [format.flush(operand, bool(options)) for operand in operands]
        host, soft = (getattr(path, name)(format, *operands, **options) for path in (hostfloat, softfloat))
        assert_same(values(format, host), values(format, soft), *operands)


@pytest.mark.parametrize(
    ("to", "source", "ftz"),
    [(F16, F32, False), (BF16, F32, False), (F16, F64, False), (F32, F64, False), (F32, F64, True)],
)
def test_narrowing(to, source, ftz):
    # Each lies at, or next to, a number of the narrow format or the midpoint of two.
    wide = array_of(floats.convert(source, to, awkward(to, 20_000, 1)))
    random = np.random.default_rng(2)
    quarters = random.integers(-2, 3, wide.size) << source.precision - to.precision - 2
    near = wide + (quarters + random.integers(-1, 2, wide.size)).astype(wide.dtype)
    a = ArrayLanes(np.concatenate([near, array_of(awkward(source, 20_000, 3))]))
    soft = softfloat.convert(to, source, a, "rn", ftz)
    assert_same(values(to, hostfloat.narrow(to, source, a, ftz)), values(to, soft), a)
    a = ArrayLanes(array_of(a)[::20])
    for mode in MODES:
        expected = by_mpfr(to, mode, lambda x: +x, [values(source, a)], ftz)
        assert_same(values(to, floats.convert(to, source, a, mode, ftz)), expected, a)


@pytest.mark.parametrize("to", [F32, F64])
@pytest.mark.parametrize("source", [F16, BF16, TF32])
def test_widening_is_exact(to, source):
    bits = np.arange(1 << source.width - source.padding) << source.padding
    a = ArrayLanes(bits.astype(UNSIGNED[source.width]))
    assert_same(values(to, floats.convert(to, source, a)), values(source, a), a)


@pytest.mark.parametrize("format", [F16, F32, F64], ids=lambda format: format.name)
@pytest.mark.parametrize("width", [8, 16, 32, 64])
@pytest.mark.parametrize("signed", [False, True])
def test_to_and_from_integers(format, width, signed):
    random = np.random.default_rng(width)
    whole = random.integers(1 << 64, size=600, dtype=np.uint64).astype(UNSIGNED[width])
    whole = whole >> random.integers(width, size=600).astype(whole.dtype)
    whole = np.concatenate([whole, ~whole, whole << width // 2])
    numbers = whole.view(f"i{width // 8}") if signed else whole
    low, high = (int(bound) for bound in (np.iinfo(numbers.dtype).min, np.iinfo(numbers.dtype).max))

    for mode, to_integral in {"rn": np.rint, "rz": np.trunc, "rm": np.floor, "rp": np.ceil}.items():
        converted = floats.from_integer(format, ArrayLanes(whole), signed, mode)
        assert_same(
            values(format, converted), by_mpfr(format, mode, lambda x: +x, [numbers]), ArrayLanes(whole)
        )

        a = ArrayLanes(np.concatenate([array_of(converted), array_of(awkward(format, 1000, 4))]))
        with np.errstate(invalid="ignore"):
            integral = to_integral(values(format, a))
        assert_same(values(format, floats.round_to_integral(format, a, mode)), integral, a)
        nan = nans.as_integer(format, width)
        expected = [nan if x != x else int(min(max(x, low), high)) % (1 << width) for x in integral.tolist()]
        assert array_of(floats.to_integer(format, a, width, signed, mode)).tolist() == expected
