"""The texture and surface oracle against values worked out from the manuals and the published rules."""

import itertools
import math
import struct
from dataclasses import replace
from fractions import Fraction

import pytest

from ptxconform import census
from ptxconform.model.answers import Certainty, Loose
from ptxconform.model.architecture import SM_86, SM_90
from ptxconform.model.images import Image, Sampler
from ptxconform.oracle import solve
from ptxconform.oracle.families import surface
from ptxconform.oracle.families.texture import look_up
from ptxconform.oracle.families.texture.addressing import address, cube_face, footprint, scale, split
from ptxconform.oracle.families.texture.values import border
from ptxconform.oracle.tools import image_queries
from ptxconform.oracle.tools.floats import F32
from ptxconform.oracle.tools.texels import texel, trials
from ptxconform.probes import probes_of
from ptxconform.probes.tools.image_stock import f32

FORMS = [form for form, rows in census.forms().items() if rows[0].family in ("texture", "surface")]
LINEAR = Sampler(filter="linear")


def floats(geometry, size, sampler, *levels):
    data = tuple(struct.pack(f"<{len(level)}f", *level) for level in levels)
    return Image(geometry, "f32", 1, size, data, sampler)


def operands(**values):
    def bits(value):
        return f32(value) if isinstance(value, float) else value % (1 << 32)

    return {
        name: [*map(bits, value)] if isinstance(value, list) else [bits(value)]
        for name, value in values.items()
    }


def fetch(form, image, architecture=SM_86, **values):
    return look_up(form, image, operands(**values), architecture)[0]


def graded(answer):
    """The expected bits, the others that pass, and whether the bits are known."""
    others = "any" if answer.terms.anything else set(answer.values)
    return answer.bits, others, answer.terms.certainty is Certainty.KNOWN


def ladder(geometry, size, **settings):
    """A mipmap in which each level holds its own number."""
    blank = Image(geometry, "f32", 1, size, ())
    levels = [[level] * math.prod(blank.extent(level)) for level in range(size[0].bit_length())]
    sampler = Sampler(normalized_coordinates=True, **{"level_range": (0.0, 9.0), **settings})
    return floats(geometry, size, sampler, *levels)


@pytest.mark.parametrize(
    ("mode", "indices"),
    [
        ("wrap", [2, 0, 1, 2, 0, 1, 2, 0, 1]),
        ("mirror", [2, 2, 1, 0, 0, 1, 2, 2, 1]),
        ("clamp", [0, 0, 0, 0, 0, 1, 2, 2, 2]),
        ("border", [None] * 4 + [0, 1, 2, None, None]),
    ],
)
def test_address_modes(mode, indices):
    assert [address(index, 3, mode) for index in range(-4, 5)] == indices


def test_weights_are_rounded_shares_and_not_products():
    assert split(Fraction(1, 2) + Fraction(1, 512)) == (0, 1)
    weights = footprint([Fraction(1, 2) + Fraction(1, 256), Fraction(1)])
    assert weights == {(0, 0): 128, (0, 1): 127, (1, 0): 0, (1, 1): 1}


def test_a_blend_rounds_ties_away_from_zero():
    answer = fetch("tex.2d.v4.f32.f32", floats("2d", (2, 1, 1), LINEAR, [1, 1 + 2**-23]), x=1.0, y=0.5)
    assert answer.bits == f32(1) + 1


def test_normalized_bytes_are_blended_in_sixteen_bits():
    image = Image("1d", "u8", 1, (2, 1, 1), (b"\0\1",), Sampler(filter="linear", normalized_reads=True))
    answer = fetch("tex.1d.v4.f32.f32", image, x=1.0)
    assert (answer.bits, answer.terms.certainty) == (f32(129 / 65535), Certainty.KNOWN)


def test_1d_mixes_in_the_border_and_still_allows_the_guides_answer():
    sampler = Sampler(("border",) * 3, "linear")
    answer = fetch("tex.1d.v4.f32.f32", floats("1d", (3, 1, 1), sampler, [4] * 3), x=1.75)
    assert answer.bits == f32(2)
    assert answer.values[0] < f32(2) < f32(4) <= answer.values[1]
    assert fetch("tex.a1d.v4.f32.f32", floats("a1d", (3, 1, 1), sampler, [4] * 3), x=1.75).bits == f32(4)


@pytest.mark.parametrize("form", ["tex.1d.v4.f32.f32", "tex.2d.v4.f32.f32", "tex.3d.v4.f32.f32"])
def test_bounds_hold_the_programming_guides_formula_and_exclude_point_sampling(form):
    (probe,) = (probe for probe in probes_of(form) if probe.name.endswith("[linear f32]"))
    excluded = 0
    for image, given in trials(probe):

        def read(index, image=image):
            found = [*map(address, index, image.size, image.sampler.address_modes), 0, 0][:3]
            return F32.value((border(image) if None in found else texel(image, 0, *found))[0])

        scales = image.size if image.sampler.normalized_coordinates else (1, 1, 1)
        at = [
            F32.value(given[name][0]) * scale
            for name, scale in zip("xyz"[: image.axes], scales, strict=False)
        ]
        low, high = map(F32.value, look_up(form, image, given)[0].values)
        for cut in (math.floor, math.ceil):
            taps = [divmod(cut((each - Fraction(1, 2)) * 256), 256) for each in at]
            corners = itertools.product(*([(i, 256 - a), (i + 1, a)] for i, a in taps))
            total = sum(read([i for i, _ in each]) * math.prod(a for _, a in each) for each in corners)
            assert low <= total / 256**image.axes <= high
        excluded += not low <= read([math.floor(each) for each in at]) <= high
    assert excluded > probe.inputs.rows / 4


def test_gather_order_and_the_guides_example_of_rounding():
    image = floats("2d", (4, 2, 1), Sampler(), range(8))
    found = look_up("tld4.r.2d.v4.f32.f32", image, operands(x=2.49805, y=1.0))
    assert found == [f32(6), f32(7), f32(3), f32(2)]


@pytest.mark.parametrize(
    ("direction", "face", "eighths"),
    [
        ((4, 1, 2), 0, [2, 3]),
        ((-4, 1, 2), 1, [6, 3]),
        ((1, 4, 2), 2, [5, 6]),
        ((1, -4, 2), 3, [5, 2]),
        ((1, 2, 4), 4, [5, 2]),
        ((1, 2, -4), 5, [3, 2]),
    ],
)
def test_cube_faces(direction, face, eighths):
    assert cube_face(*map(Fraction, direction)) == (face, [Fraction(each, 8) for each in eighths])


def test_mip_levels_with_bias_limits_and_blending():
    def at(lod, **settings):
        sampler = Sampler(normalized_coordinates=True, **{"level_range": (0.0, 2.0), **settings})
        image = floats("1d", (4, 1, 1), sampler, [0] * 4, [8] * 2, [16])
        return fetch("tex.level.1d.v4.f32.f32", image, x=0.3, lod=lod)

    assert [at(lod) for lod in (-1.0, 0.4, 0.6, 9.0)] == [0, 0, f32(8), f32(16)]
    assert at(0.0, level_bias=1.0) == at(2.0, level_range=(0.0, 1.0)) == f32(8)
    assert at(1.25, mipmap_filter="linear").bits == f32(10)
    assert graded(at(0.5)) == (f32(8), {0}, True)


def test_a_normalized_coordinate_is_rounded_down_to_21_bits():
    assert scale(1 - Fraction(1, 1 << 24), 3) == 3 - Fraction(3, 1 << 21)
    assert scale(Fraction(-1, 1 << 24), 3) == Fraction(-3, 1 << 21)
    # The f32 nearest to a third lies above it, and still falls in the first of three texels.
    image = floats("1d", (3, 1, 1), Sampler(normalized_coordinates=True), [1, 2, 3])
    assert fetch("tex.1d.v4.f32.f32", image, x=1 / 3) == f32(1)


def test_a_negative_offset_moves_a_1d_fetch_to_the_row_above():
    image = floats("1d", (4, 1, 1), Sampler(("border",) * 3, border=(9.5,) * 4), [1, 2, 3, 4])
    assert graded(fetch("tex.1d.v4.f32.f32", image, x=2.5, shift=-1)) == (f32(9.5), {f32(2)}, True)
    assert fetch("tex.1d.v4.f32.f32", image, x=2.5, shift=1) == f32(4)


def test_a_tie_between_slices_goes_to_the_near_one():
    weights = footprint([Fraction(1, 2), Fraction(1, 2), Fraction(1, 2) + Fraction(1, 256)], 128)
    assert {index: weight for index, weight in weights.items() if weight} == {(0, 0, 0): 128}


def test_a_fetch_without_a_level_takes_the_least_level_and_no_bias():
    def at(**settings):
        return fetch("tex.2d.v4.f32.f32", ladder("2d", (4, 4, 1), **settings), x=0.5, y=0.5)

    assert at(level_bias=2.0) == 0
    assert graded(at(level_range=(1.0, 2.0), level_bias=2.0)) == (f32(1), {0}, True)


@pytest.mark.parametrize(
    ("dpdx", "dpdy", "level"),
    [
        ((1.25, 0), (0, 1.25), 0),
        ((1.25, 0), (1.25, 0), 1),  # 11/16 of the diagonal is 1.72
        ((1.25, 0), (-1.25, 0), 1),
        ((1.25, 0.6), (0, 0), 1),  # 1.25 + 11/32 * 0.6 is 1.46, where the true length is 1.39
        ((0, 0), (0, -4), 2),
        ((0, 0), (0, 0), 0),
    ],
)
def test_gradients_select_a_level_and_its_neighbours_pass(dpdx, dpdy, level):
    steps = {"dpdx": [dpdx[0] / 16, dpdx[1] / 8], "dpdy": [dpdy[0] / 16, dpdy[1] / 8]}
    answer = fetch("tex.grad.2d.v4.f32.f32", ladder("2d", (16, 8, 1)), x=0.5, y=0.5, **steps)
    if any(dpdx + dpdy):
        assert graded(answer) == (
            f32(level),
            {f32(each) for each in (level - 1, level + 1) if each >= 0},
            True,
        )
    else:
        assert answer == 0


def test_a_gradient_close_to_a_tie_between_levels_is_not_known():
    answer = fetch("tex.grad.1d.v4.f32.f32", ladder("1d", (4, 1, 1)), x=0.5, dpdx=2**0.5 / 4, dpdy=0.0)
    assert answer.terms.certainty is Certainty.UNKNOWN


@pytest.mark.parametrize(
    ("dpdx", "level"),
    [
        ([0.0, 0.0, 4.0], 0),  # along the direction itself
        ([0.5, 0.0, 0.0], 2),  # a quarter of the face
        ([2.0, 0.0, -1.0], 4),  # to the middle of the next face
        ([0.0, 0.0, -2.0], 4),  # to the opposite face
    ],
)
def test_gradients_of_a_cube_are_measured_over_its_surface(dpdx, level):
    given = {"x": 0.0, "y": 0.0, "z": 1.0, "dpdx": dpdx, "dpdy": [0.0] * 3}
    answer = fetch("tex.grad.cube.v4.f32.f32", ladder("cube", (16, 16, 6)), **given)
    assert (answer.bits if isinstance(answer, Loose) else answer) == f32(level)


def test_integer_coordinates_and_layers_out_of_range():
    image = floats("a1d", (2, 1, 2), Sampler(), [1, 2, 3, 4])
    assert fetch("tex.a1d.v4.f32.s32", image, layer=1, x=3, shift=-2) == f32(4)
    assert graded(fetch("tex.a1d.v4.f32.s32", image, layer=0, x=2)) == (0, {f32(2)}, True)
    assert graded(fetch("tex.a1d.v4.f32.f32", image, layer=-1, x=0.5)) == (f32(3), "any", True)


@pytest.mark.parametrize(("architecture", "known"), [(SM_86, False), (SM_90, True)])
def test_rules_that_only_the_h200_shows_are_known_only_for_it(architecture, known):
    def at(form, image, **values):
        return graded(fetch(form, image, architecture, **values))

    wrapping = Sampler(("wrap",) * 3, normalized_coordinates=True)
    layered, row = (
        floats("a1d", (2, 1, 2), wrapping, [1, 2, 3, 4]),
        floats("1d", (2, 1, 1), Sampler(), [1, 2]),
    )
    assert at("tex.level.a1d.v4.f32.s32", layered, layer=0, x=2, lod=0) == (f32(2), {f32(1)}, known)
    assert at("tex.level.a1d.v4.f32.s32", layered, layer=2, x=0, lod=0) == (f32(3), "any", known)
    assert at("tex.a1d.v4.f32.s32", layered, layer=2, x=0) == (0, "any", known)
    assert at("tex.1d.v4.f32.s32", row, x=1) == (0, {f32(2)}, known)
    assert graded(image_queries.attribute("height", layered, 0, architecture)) == (2, "any", known)


def test_linear_memory_gives_texels_unfiltered_and_zero_outside():
    image = replace(floats("1d", (3, 1, 1), LINEAR, [1, 2, 3]), memory="linear")
    assert fetch("tex.1d.v4.f32.s32", image, x=2, shift=-1) == f32(2)
    assert fetch("tex.1d.v4.f32.s32", image, x=3).bits == 0


def test_a_depth_compare_is_ignored_except_by_hoppers_1d_gradients():
    image = floats("1d", (1, 1, 1), Sampler(), [5])
    given = {"x": 0.5, "dpdx": 0.0, "dpdy": 0.0, "compare": 9.0}
    assert graded(fetch("tex.grad.1d.v4.f32.f32", image, SM_86, **given)) == (f32(5), {0, f32(1)}, True)
    assert graded(fetch("tex.grad.1d.v4.f32.f32", image, SM_90, **given)) == (0, {f32(5), f32(1)}, True)
    assert fetch("tex.1d.v4.f32.f32", image, SM_90, **given).bits == f32(5)


def test_every_1d_form_with_integer_coordinates_has_a_probe_that_expects_texels():
    forms = [form for form in FORMS if form.startswith("tex") and ".1d." in form and form.endswith("s32")]
    assert len(forms) == 20
    for form in forms:
        assert any(solve(probe).expected["d"].any() for probe in probes_of(form)), form


@pytest.mark.parametrize("geometry", ["1d", "2d"])
def test_slanted_gradients_tell_the_cards_length_from_the_true_one(geometry):
    form = f"tex.grad.{geometry}.v4.f32.f32"
    (probe,) = (probe for probe in probes_of(form) if "slanted" in probe.name)
    telling = 0
    for image, given in trials(probe):
        sides = [map(F32.value, given[name]) for name in ("dpdx", "dpdy")]
        length = max(math.hypot(*map(Fraction.__mul__, side, image.size)) for side in sides)
        plain = look_up(form.replace("grad", "level"), image, given | operands(lod=math.log2(length)))[0]
        card = look_up(form, image, given)[0]
        if isinstance(card, Loose) and card.terms.certainty is Certainty.KNOWN:
            telling += card.bits != getattr(plain, "bits", plain)
    assert telling >= 8


def test_surface_policies_on_ragged_rows():
    image = Image("a1d", "u8", 1, (6, 1, 2), (bytes(range(12)),))

    def load(policy, **at):
        return surface.load(f"suld.b.a1d.v4.b8.{policy}", image, operands(**at), 4)

    assert load("clamp", layer=0, x=4) == load("clamp", layer=0, x=-4) == [0, 1, 2, 3]
    assert load("clamp", layer=-1, x=0) == [6, 7, 8, 9]
    assert load("zero", layer=0, x=4) == [0] * 4
    with pytest.raises(ValueError, match="traps"):
        load("trap", layer=2, x=0)


def test_reductions_take_their_sign_from_the_type_or_the_format():
    image = Image("1d", "s32", 1, (2, 1, 1), (struct.pack("<2i", 5, 5),))
    assert surface.write("sured.b.min.1d.u32.trap", image, [operands(x=4, c=-1)]) == [5, 5]
    assert surface.write("sured.p.min.1d.b32.trap", image, [operands(x=1, c=-1)]) == [5, 0xFFFF_FFFF]


def test_formatted_stores_convert_and_leave_missing_channels_open():
    image = Image("1d", "f16", 4, (1, 1, 1), (bytes(8),))
    red, green, blue, _ = surface.store_formatted(
        "sust.p.1d.v2.b32.trap", image, [operands(x=0, c=[1.0, 1e6])]
    )
    assert (red, graded(green)) == (0x3C00, (0x7BFF, {0x7C00}, True))
    assert blue.terms.anything


def test_queries():
    image = Image("a2d", "u8", 1, (13, 6, 5), (b"",) * 4, Sampler(("mirror", "border", "wrap")))
    names = (
        "width",
        "height",
        "array_size",
        "num_mipmap_levels",
        "num_samples",
        "addr_mode_0",
        "addr_mode_1",
    )
    assert [image_queries.attribute(name, image, 2) for name in names] == [3, 1, 5, 4, 0, 1, 4]


@pytest.mark.parametrize(
    ("geometry", "size", "sampler", "lengths"),
    [
        ("1d", (7, 1, 1), Sampler(), [7, 1, 0]),
        ("1d", (7, 1, 1), None, [7, 0, 0]),
        ("a1d", (7, 1, 3), None, [7, 3, 0]),
        ("a2d", (7, 2, 3), Sampler(), [7, 2, 3]),
        ("cube", (4, 4, 6), Sampler(), [4, 4, 0]),
        ("acube", (4, 4, 12), Sampler(), [4, 4, 2]),
    ],
)
def test_the_count_of_layers_follows_an_images_axes(geometry, size, sampler, lengths):
    image = Image(geometry, "u8", 1, size, (b"",), sampler)
    answers = [image_queries.attribute(name, image) for name in ("width", "height", "depth")]
    assert [getattr(answer, "bits", answer) for answer in answers] == lengths


@pytest.mark.parametrize("step", [7, pytest.param(1, marks=pytest.mark.slow)])
def test_stores_are_aligned_and_never_race(step):
    for form in [form for form in FORMS if form.startswith("sust")][::step]:
        for probe in probes_of(form):
            if probe.observation == "traps":
                continue
            size = probe.images[0].texel_bytes if ".p." in form else probe.inputs.layout.field("c").size
            writing = [(row, *trial) for row, trial in enumerate(trials(probe)) if trial[1]["writes"][0]]
            writers = [given for _, _, given in writing]
            threads = math.prod(probe.block)  # each block has an image of its own
            starts = [
                (row // threads, surface.locate(form, image, given, size)) for row, image, given in writing
            ]
            kept = [start for start in starts if start[1] is not None]
            assert len(set(kept)) == len(kept) > 0, probe.name
            assert ".p." in form or all(given["x"][0] % size == 0 for given in writers)


@pytest.mark.parametrize("step", [11, pytest.param(1, marks=pytest.mark.slow)])
def test_every_probe_of_values_can_fail(step):
    for probe in (probe for form in FORMS[::step] for probe in probes_of(form)):
        answers = solve(probe)
        ungraded = sum(leeway.where.sum() for leeway in answers.leeways if leeway.terms.anything)
        graded = answers.expected[probe.outputs.fields[0].name].size - ungraded
        assert graded > 0 or probe.observation != "values", probe.name
