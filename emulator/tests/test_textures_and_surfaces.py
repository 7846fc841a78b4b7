"""Textures and surfaces, through the public interface."""

import numpy as np
import pytest

import ptxemu
from ptxemu import Surface, Texture

KERNEL = """.version 8.1
.target sm_86
.address_size 64
.global .texref tref;
.entry k(.param .u64 out, .param .u64 image) {{
    .reg .b32 r, g, b, a, t;
    .reg .b64 p, h;
    ld.param.u64 p, [out];
    ld.param.u64 h, [image];
    mov.u32 t, %tid.x;
    mov.b32 r, 0; mov.b32 g, 0; mov.b32 b, 0; mov.b32 a, 0;
    {};
    st.v4.b32 [p], {{r, g, b, a}};
}}"""
RAMP = np.array([[10, 20, 30, 40], [50, 60, 70, 80]], np.float32)


def run(instruction, image, dtype=np.float32, **options):
    out = np.zeros(4, dtype)
    ptxemu.launch(KERNEL.format(instruction.replace("RGBA", "{r, g, b, a}")), out, image, **options)
    return out.tolist()


@pytest.mark.parametrize(
    ("state", "place", "expected"),
    [
        ({}, "{1.9, 1.0}]", 60),
        ({}, "{-3.0, 9.0}]", 50),
        ({}, "{-3.0, 0.0}], {4, 17}", 60),
        ({"address_mode": "wrap"}, "{5.5, 0.0}]", 40),
        ({"address_mode": "wrap", "normalized_coordinates": True}, "{1.3, 0.0}]", 20),
        ({"address_mode": "mirror", "normalized_coordinates": True}, "{-0.3, 1.1}]", 60),
        ({"address_mode": "border", "border": (7, 8, 9, 1)}, "{4.0, 0.0}]", 7),
        ({"filter": "linear"}, "{1.0, 1.0}]", 35),
        ({"filter": "linear"}, "{0.503, 0.5}]", 10 + 10 / 256),
    ],
)
def test_sampling(state, place, expected):
    assert run(f"tex.2d.v4.f32.f32 RGBA, [h, {place}", Texture(RAMP, **state)) == [expected, 0, 0, 0]


def test_a_1d_texture_blends_in_half_of_the_border_but_a_layer_does_not():
    state = {"filter": "linear", "address_mode": "border"}
    assert run("tex.1d.v4.f32.f32 RGBA, [h, {1.5}]", Texture(RAMP[0], "1d", **state))[0] == 10
    assert run("tex.a1d.v4.f32.f32 RGBA, [h, {9, 1.5}]", Texture(RAMP, "a1d", **state))[0] == 60


def test_a_blend_rounds_ties_away_from_zero():
    texture = Texture(np.array([[-1024, -1025]], np.float16), filter="linear")
    assert run("tex.2d.v4.f32.f32 RGBA, [h, {1.0, 0.5}]", texture)[0] == -1025


def test_normalized_reads_and_their_border():
    texels = np.array([[[255, 51]]], np.uint8)
    texture = Texture(texels, normalized_reads=True, address_mode="border", border=(0.5, 2, 1, 1))
    assert run("tex.2d.v4.f32.f32 RGBA, [h, {0.0, 0.0}]", texture) == [1, np.float32(0.2), 0, 0]
    assert run("tex.2d.v4.f32.f32 RGBA, [h, {1.0, 0.0}]", texture) == [np.float32(127 / 255), 1, 0, 0]
    assert run("tex.2d.v4.f32.s32 RGBA, [h, {1, 0}]", texture) == [0, 0, 0, 0]


@pytest.mark.parametrize(
    ("mipmap_filter", "choice", "expected"),
    [
        ("point", "level 0.5", 1),
        ("linear", "level 1.25", 1.25),
        ("linear", "level 9.0", 2),
        ("linear", "grad", 1),
    ],
)
def test_mipmaps(mipmap_filter, choice, expected):
    base, *mipmaps = (np.full((4 >> level, 4 >> level), level, np.float32) for level in range(3))
    mode, _, operands = choice.partition(" ")
    fetch = f"tex.{mode}.2d.v4.f32.f32 RGBA, [h, {{0.5, 0.5}}], {operands or '{0.5, 0.0}, {0.0, 0.25}'}"
    assert run(fetch, Texture(base, mipmaps=mipmaps, mipmap_filter=mipmap_filter))[0] == expected


@pytest.mark.parametrize(
    ("direction", "texel"),
    [("2.0, 1.0, -1.0", 1), ("-2.0, -1.0, -1.0", 6), ("1.0, 2.0, 1.0", 11), ("1.0, 1.0, -1.0", 20)],
)
def test_cube_faces(direction, texel):
    texture = Texture(np.arange(24, dtype=np.int8).reshape(6, 2, 2), "cube")
    assert run(f"tex.cube.v4.s32.f32 RGBA, [h, {{{direction}, 0.0}}]", texture, np.int32)[0] == texel


def test_multisample():
    texture = Texture(np.arange(16, dtype=np.uint16).reshape(2, 1, 2, 4), "a2dms")
    assert run("tex.a2dms.v4.u32.s32 RGBA, [h, {2, 1, 1, 0}]", texture, np.uint32)[0] == 14


def test_gather_through_a_reference():
    found = run("tld4.r.2d.v4.f32.f32 RGBA, [tref, {2.0, 1.0}]", 0, references={"tref": Texture(RAMP)})
    assert found == [60, 70, 30, 20]


def test_gather_flushes_subnormals_and_a_point_fetch_does_not():
    texture = Texture(np.ones((1, 1), np.uint32).view(np.float32))
    assert run("tld4.r.2d.v4.f32.f32 RGBA, [h, {0.5, 0.5}]", texture, np.uint32) == [0, 0, 0, 0]
    assert run("tex.2d.v4.f32.f32 RGBA, [h, {0.5, 0.5}]", texture, np.uint32) == [1, 0, 0, 0]


def test_each_thread_may_name_its_own_texture_and_sampler():
    choose = """.reg .pred q; .reg .b64 s; mov.u64 s, tref; setp.eq.u32 q, t, 1; @q mov.b64 h, s;
        mad.wide.u32 p, t, 16, p; tex.2d.v4.f32.f32 {r, g, b, a}, [h, s, {1.0, 0.5}]"""
    out, references = np.zeros((3, 4), np.float32), {"tref": Texture(-RAMP, filter="linear")}
    ptxemu.launch(KERNEL.format(choose), out, Texture(RAMP), block=3, references=references)
    assert out[:, 0].tolist() == [15, -15, 15]


def test_istypep_knows_an_unbound_reference():
    test = ".reg .pred q; mov.u64 h, tref; istypep.{} q, h; selp.u32 r, 1, 0, q"
    assert [run(test.format(name), 0, np.uint32)[0] for name in ("texref", "surfref")] == [1, 0]


def test_queries():
    texture = Texture(RAMP, "a1d", address_mode="border")
    queries = "txq.width.b32 r, [h]; txq.array_size.b32 g, [h]; txq.addr_mode_1.b32 b, [h]"
    assert run(f"{queries}; txq.level.width.b32 a, [h], 1", texture, np.uint32) == [4, 2, 4, 2]


@pytest.mark.parametrize(("policy", "expected"), [("clamp", [3, 4, 0, 0]), ("zero", [0, 0, 0, 0])])
def test_a_vector_that_straddles_the_end_of_a_row(policy, expected):
    surface = Surface(np.arange(6, dtype=np.uint32).reshape(2, 3))
    assert run(f"suld.b.2d.v2.b32.{policy} {{r, g}}, [h, {{8, 1}}]", surface, np.uint32) == expected


def test_stores_and_reductions_update_the_array():
    halves, words = np.ones((2, 2), np.float16), np.zeros(2, np.int32)
    run("sust.p.1d.b32.trap [h, {1}], 0f47800000", Surface(halves, "1d"))
    run(
        "sured.b.add.1d.u32.trap [h, {4}], t; sured.p.min.1d.b32.trap [h, {0}], -3",
        Surface(words, "1d"),
        block=64,
    )
    assert halves.tolist() == [[1, 1], [65504, 0]]
    assert words.tolist() == [-3, sum(range(64))]


@pytest.mark.parametrize(
    ("instruction", "reason"),
    [
        ("suld.b.2d.b32.trap r, [h, {0, 2}]", "outside the surface"),
        ("suld.b.2d.b32.zero r, [h, {2, 0}]", "not a multiple of 4"),
        ("suld.b.1d.b32.zero r, [h, {0}]", "is 2d, not 1d"),
        ("txq.width.b32 r, [h]", "no texture is bound"),
        ("txq.width.b32 r, [tref]", "no texture is bound"),
    ],
)
def test_faults(instruction, reason):
    with pytest.raises(ptxemu.Fault, match=reason):
        run(instruction, Surface(RAMP.copy()))


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (lambda: Texture(RAMP.astype(float)), "not float64"),
        (lambda: Texture([[1]]), "NumPy array"),
        (lambda: Texture(RAMP, "3d"), "depth, height, width"),
        (lambda: Texture(np.zeros((2, 2, 3), np.uint8)), "1, 2 or 4 channels"),
        (lambda: Texture(RAMP[None], "cube"), "6 square faces"),
        (lambda: Texture(RAMP, mipmaps=[RAMP]), "level 1 must have height 1"),
        (lambda: Texture(RAMP, address_mode="repeat"), "address_mode must be"),
        (lambda: Texture(RAMP, border=(1, 2)), "4 numbers"),
        (lambda: Texture(RAMP, normalized_reads=True), "8- and 16-bit"),
        (lambda: Texture(RAMP.astype(np.uint8), filter="linear"), "linear filtering needs"),
        (lambda: Surface(RAMP.T), "C-contiguous"),
        (lambda: Surface(RAMP, "cube"), "geometry must be"),
    ],
)
def test_bad_descriptions(make, reason):
    with pytest.raises(ptxemu.Error, match=reason):
        make()
