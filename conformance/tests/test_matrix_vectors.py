"""The matrix vectors allow what the manual allows, refuse real faults, and can settle the open questions."""

import random
from functools import cache
from itertools import combinations

import numpy as np
import pytest

from ptxconform import census, oracle
from ptxconform.model.answers import Certainty
from ptxconform.model.architecture import SM_86, SM_90
from ptxconform.model.matrix import fragment, parse
from ptxconform.model.probe import Observation
from ptxconform.oracle.families.matrix import dots, sums
from ptxconform.oracle.generations import GENERATIONS
from ptxconform.oracle.tools.floats import F16, F32, FORMATS
from ptxconform.probes import probes_of
from ptxconform.probes.families.matrix import operands

F16_F32 = "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32"
F16_F16 = "mma.sync.aligned.m16n8k16.row.col.f16.f16.f16.f16"
BF16_F32 = "mma.sync.aligned.m16n8k8.row.col.f32.bf16.bf16.f32"
TF32_F32 = "mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32"
F32_TO_F16 = "wmma.mma.sync.aligned.row.col.m16n16k16.f16.f32"
ROUTINE = "mma.sync.aligned.m8n8k4.row.col.f32.f16.f16.f32"
DOUBLE = "mma.sync.aligned.m8n8k4.row.col.{}.f64.f64.f64.f64"
SPARSE = "mma.sp.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32"
INT_MAX = 2**31 - 1
AMPERE, HOPPER = GENERATIONS[SM_86], GENERATIONS[SM_90]


@cache
def solved(form, index=0):
    probe = probes_of(form)[index]
    return probe, oracle.solve(probe)


def accepted(form, d):
    """For each value of a result, whether the vector allows it. The stored bits get no favour."""
    probe, answers = solved(form)
    d = np.asarray(d, answers.expected["d"].dtype).ravel()
    flags = d == answers.expected["d"].ravel()
    for leeway in answers.leeways:
        flags[leeway.where] = leeway.permits(d, probe.outputs.field("d").type)[leeway.where]
    return flags.reshape(probe.inputs.rows, -1)


def plain_sum(form, a, b, c, generator):
    """Adds one product at a time, in a random order and rounding mode, and perhaps flushes subnormals."""
    working = F16 if form.types["c"] == form.types["d"] == "f16" else F32
    mode, flushes = generator.choice(["rn", "rz", "rm", "rp"]), generator.random() < 0.5

    def read(type_, bits):
        return sums.term(type_, FORMATS[type_].flush(bits) if flushes else bits)

    terms = [
        sums.multiply(read(form.types["a"], x), read(form.types["b"], y)) for x, y in zip(a, b, strict=True)
    ]
    terms.append(read(form.types["c"], c))
    generator.shuffle(terms)
    total = 0
    for term in terms:
        so_far = sums.term(working.name, total)
        total = sums.non_finite_sum(working, [so_far, term]) or sums.to_bits(
            working, so_far.value + term.value, mode
        )
    return sums.convert(total, working, FORMATS[form.types["d"]])


@pytest.mark.parametrize("name", [F16_F32, F16_F16, BF16_F32, TF32_F32, F32_TO_F16])
def test_any_order_and_rounding_is_allowed(name):
    form, generator, d = parse(name), random.Random(1), []
    cells = [divmod(at, form.n) for at in range(form.m * form.n)] if form.has("wmma") else fragment(form, "d")
    for trial in operands.trials(form):
        a, b, c = (operands.matrix(form, operand, trial) for operand in "abc")
        for row, column in cells:
            factors = [a[row, k] for k in range(form.k)], [b[k, column] for k in range(form.k)]
            d.append(plain_sum(form, *factors, c[row, column], generator))
    assert accepted(name, d).all()
    assert (np.array(d) != solved(name)[1].expected["d"].ravel()).mean() > 0.05


@pytest.mark.parametrize("name", [F16_F32, F16_F16, BF16_F32, TF32_F32, F32_TO_F16, ROUTINE])
def test_the_cards_bits_lie_within_the_manuals_bounds(name):
    assert accepted(name, solved(name)[1].expected["d"]).all()


@pytest.mark.parametrize("name", [F16_F32, F16_F16, BF16_F32, TF32_F32, ROUTINE, SPARSE])
def test_the_exact_trial_allows_no_last_place_error(name):
    assert not accepted(name, solved(name)[1].expected["d"] + 1)[0].any()


def test_sums_kept_in_f16_fail_an_f32_form():
    exact = solved(F16_F32)[1].expected["d"].view(np.float32)
    with np.errstate(over="ignore"):
        narrowed = exact.astype(np.float16).astype(np.float32)
    trial = operands.trials(parse(F16_F32)).index("close exponents")
    assert accepted(F16_F32, narrowed.view(np.uint32))[trial].mean() < 0.2


@pytest.mark.parametrize(("one", "other"), list(combinations(["rn", "rz", "rm", "rp"], 2)))
def test_f64_rounding_modes_fail_each_others_vectors(one, other):
    for probed, run in ((one, other), (other, one)):
        assert not accepted(DOUBLE.format(probed), solved(DOUBLE.format(run))[1].expected["d"]).all()


def test_integer_sums_wrap_or_clamp():
    name = "mma.sync.aligned.m16n8k32.row.col{}.s32.s8.s8.s32"
    a, b = (1,) + (0,) * 30 + (0xFF,), (5,) + (0,) * 30 + (3,)
    assert dots.dot(AMPERE, parse(name.format("")), a, b, INT_MAX) == INT_MAX + 2
    clamped = dots.dot(AMPERE, parse(name.format(".satfinite")), a, b, INT_MAX)
    assert (clamped.bits, clamped.values) == (INT_MAX - 3, (INT_MAX,))
    assert dots.dot(HOPPER, parse(name.format(".satfinite")), a, b, INT_MAX) == INT_MAX


def sums_by_generation(name, products, c):
    """`products` gives a factor of A for some places along K. B is all ones."""
    form = parse(name)
    source = FORMATS[form.types["a"]]
    a, b = tuple(source.round(products.get(k, 0)) for k in range(form.k)), (source.one,) * form.k
    answers = (dots.dot(generation, form, a, b, F32.round(c)) for generation in (AMPERE, HOPPER))
    return [F32.value(dots.bits_of(answer)) - c for answer in answers]


def test_hopper_keeps_one_more_bit():
    assert sums_by_generation(F16_F32, dict.fromkeys(range(4), 1), 2**25) == [0, 4]


def test_hopper_adds_twice_as_many_products_at_once():
    assert sums_by_generation(F16_F32, {0: 1, 8: 1}, 2**24) == [0, 2]
    assert sums_by_generation(TF32_F32, {0: 1, 4: 1}, 2**24) == [0, 2]


def test_wmma_adds_four_tf32_products_at_once_in_both_generations():
    name = "wmma.mma.sync.aligned.row.col.m16n16k8.f32.tf32.tf32.f32"
    assert sums_by_generation(name, {0: 1, 4: 1}, 2**24) == [0, 0]


@pytest.mark.parametrize("name", [BF16_F32, F16_F16, SPARSE, DOUBLE.format("rn")])
def test_nothing_is_open_on_hopper(name):
    leeways = [leeway for probe in probes_of(name)[:2] for leeway in oracle.solve(probe, SM_90).leeways]
    assert {leeway.terms.certainty for leeway in leeways} == {Certainty.KNOWN}


@pytest.mark.parametrize("opcode", ["mma.sp", "mma.sp::ordered_metadata"])
def test_an_illegal_selector_is_never_executed(opcode):
    probes = probes_of(f"{opcode}.sync.aligned.m16n8k32.row.col.f32.f16.f16.f32")
    illegal = [probe for probe in probes if probe.instruction.endswith((" 2;", " 3;"))]
    assert len(illegal) == 2
    for probe in illegal:
        assert probe.observation is Observation.RUNS
        assert f"@%p0 {probe.instruction}" in probe.ptx
        assert not probe.inputs["guard"].any()
        assert (oracle.solve(probe).expected["d"] == probe.inputs["a"]).all()


@pytest.mark.parametrize(
    ("name", "index", "questions"),
    [
        (BF16_F32, 0, dots.questions(AMPERE.adder, in_f16=False, near_underflow=True)),
        (F16_F16, 0, [each for each in dots.questions(AMPERE.adder, True, True) if "f16" in each]),
        (SPARSE, 0, {"an infinity or NaN of B in a row that sparse A skips"}),
        (SPARSE, 1, {"sparse indices that descend"}),
        ("mma.sync.aligned.m16n8k64.row.col.satfinite.s32.s4.s4.s32", 0, {"when 4-bit .satfinite clamps"}),
        (
            "mma.sp.sync.aligned.m16n8k64.row.col.satfinite.s32.s8.s8.s32",
            0,
            {"when sparse .satfinite clamps"},
        ),
    ],
)
def test_a_recording_would_tell_every_two_rivals_apart(name, index, questions):
    for question in questions:
        rivals = {}
        for leeway in solved(name, index)[1].leeways:
            if leeway.terms.reason == question and leeway.terms.certainty is Certainty.UNSETTLED:
                for rival, column in zip(leeway.terms.columns, leeway.values, strict=True):
                    if rival not in ("low", "high", "manual"):
                        rivals[rival] = rivals.get(rival, ()) + tuple(column.tolist())
        assert len(set(rivals.values())) == len(rivals) > 1, question


def test_every_fragment_holds_its_whole_matrix():
    for name in census.forms():
        if name.startswith(("mma", "wmma.mma")):
            form = parse(name)
            for operand in "abcd":
                rows, columns = form.extent(operand)
                assert set(fragment(form, operand)) == {(r, c) for r in range(rows) for c in range(columns)}


def test_ldmatrix_and_movmatrix_give_the_manuals_pictures():
    probe, answers = solved("ldmatrix.sync.aligned.m8n8.x2.trans.shared.b16")
    tile = probe.inputs["tile"][0].reshape(-1, 8)
    lane_6 = answers.expected["d"][0].reshape(32, 4)[6]
    assert lane_6.tolist() == [tile[4, 1], tile[5, 1], tile[12, 1], tile[13, 1]]
    _, answers = solved("movmatrix.sync.aligned.m8n8.trans.b16")
    assert answers.expected["d"][0, :10].tolist() == [0, 8, 16, 24, 32, 40, 48, 56, 1, 9]


@pytest.mark.parametrize("load", ["row.m8n8k128.b1", "row.m8n8k32.u4", "col.m8n32k16.s8", "row.m32n8k16.f16"])
def test_a_load_is_answered_as_the_product_in_its_probe_is(load):
    probe, answers = solved(f"wmma.load.a.sync.aligned.{load}")
    (product,) = (word for word in probe.ptx.split() if word.startswith("wmma.mma"))
    assert answers.expected["d"][0].tolist() == solved(product)[1].expected["d"][0].tolist()
