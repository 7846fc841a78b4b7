"""Device printf, assert, malloc and free."""

import io
import struct
from contextlib import redirect_stdout

import numpy as np
import pytest

import ptxemu
from cuda_compilers import BUILDS, module_of
from machine_support import run

HEAP = 8 << 20
PRINTER = """.version 7.1
.target sm_86
.address_size 64
.extern .func (.param .b32 count) vprintf(.param .b64 format, .param .b64 arguments);
.entry print(.param .u64 format, .param .u64 arguments, .param .u64 out) {
    .reg .b64 f, a, o; .reg .b32 count;
    ld.param.u64 f, [format]; ld.param.u64 a, [arguments]; ld.param.u64 o, [out];
    call (count), vprintf, (f, a);
    st.global.b32 [o], count;
}"""


@pytest.fixture(
    params=[pytest.param(build, marks=[] if build in ("O3", "G") else pytest.mark.slow) for build in BUILDS]
)
def module(request):
    return module_of("runtime", request.param)


def fault_of(*arguments, **options):
    with pytest.raises(ptxemu.Fault) as caught:
        ptxemu.launch(*arguments, **options)
    return caught.value


def c_string(name, text):
    return f".global .b8 {name}[] = {{{', '.join(map(str, text))}, 0}};"


def allocate(module, size, threads=1):
    pointers = np.zeros(threads, np.uint64)
    ptxemu.launch(module, pointers, size, kernel="allocate", block=threads)
    return pointers


def test_threads_print_in_order(module, capsys):
    counts = np.zeros(4, np.int32)
    ptxemu.launch(module, counts, kernel="greet", grid=2, block=2)
    assert capsys.readouterr().out.splitlines() == [
        "-1  0.00 even a 10000000000%",
        "0  0.25 odd b 10000000001%",
        "1  0.50 even c 10000000002%",
        "2  0.75 odd d 10000000003%",
        "done",
    ]
    assert counts.tolist() == [5] * 4


@pytest.mark.parametrize(
    ("template", "layout", "values", "printed"),
    [
        ("%u %#o %#X %+05d|%-4i|", "5i", (-1, 8, 255, 42, 7), "4294967295 010 0XFF +0042|7   |"),
        (
            "%hhd %hu %ld %zu",
            "iiqQ",
            (255, -1, -(2**40), 2**63),
            "-1 65535 -1099511627776 9223372036854775808",
        ),
        ("%d %e %g %a %lf", "i4d", (1, 1.5, 1e-5, 0.5, -np.inf), "1 1.500000e+00 1e-05 0x1p-1 -inf"),
        ("%*.*f|%.3s|%s|%p", "iidQQQ", (7, 2, 3.14159, 0, 0, 4096), "   3.14|(nu|(null)|0x1000"),
        ("100%% é %n %y %", "", (), "100% é %n %y %"),
    ],
)
def test_formats(template, layout, values, printed, capsys):
    text, arguments = (
        np.frombuffer(each + b"\0", "u1") for each in (template.encode(), struct.pack(layout, *values))
    )
    count = np.zeros(1, np.int32)
    ptxemu.launch(PRINTER, text, arguments, count)
    assert (capsys.readouterr().out, count[0]) == (printed, len(values))


def test_bytes_that_are_not_utf8_are_printed_as_they_are(capsysbinary):
    declarations = ".extern .func vprintf(.param .b64 format, .param .b64 arguments);" + "".join(
        c_string(*each) for each in (("format", b"\xe9\r\n%s%c%c"), ("text", b"\xff\xc3("))
    )
    body = """mov.u64 %a0, format; mov.u64 %a1, text; st.u64 [%buffer], %a1; st.u32 [%buffer+8], 0x80;
        call vprintf, (%a0, %buffer);"""
    print("before", end="")
    run(body, declarations)
    assert capsysbinary.readouterr().out == b"before\xe9\r\n\xff\xc3(\x80\0"
    with redirect_stdout(io.StringIO()) as text:
        run(body, declarations)
    assert text.getvalue().encode(errors="surrogateescape") == b"\xe9\r\n\xff\xc3(\x80\0"


def test_a_null_format_prints_nothing(capsys):
    count = np.zeros(1, np.int32)
    ptxemu.launch(PRINTER, 0, 0, count)
    assert (capsys.readouterr().out, count[0]) == ("", -1)


@pytest.mark.parametrize(
    ("template", "kind"),
    [(b"no end", "out of bounds"), (b"%d %d %d\0", "out of bounds"), (b"%s\0", "null pointer")],
)
def test_printf_faults_on_what_it_cannot_read(template, kind):
    assert fault_of(PRINTER, np.frombuffer(template, "u1"), np.array([8]), np.zeros(1)).kind == kind


def test_a_supplied_function_with_the_wrong_prototype_faults():
    ptx = PRINTER.replace(", .param .b64 arguments", "").replace("(f, a)", "(f)")
    assert "vprintf takes 2 arguments" in str(fault_of(ptx, 0, 0, 0))


def test_a_failed_assertion_reads_as_in_cuda(module):
    ptxemu.launch(module, 8, kernel="below", block=8)
    fault = fault_of(module, 5, kernel="below", block=8)
    assert fault.kind == "assert"
    expected = "runtime.cu:13: void below(int): block: [0,0,0], thread: [5,0,0] Assertion `threadIdx.x < limit` failed."
    assert expected in str(fault)


def test_the_heap_outlives_a_launch(module):
    sums = np.zeros(32, np.int32)
    ptxemu.launch(module, kernel="build_lists", block=32)
    ptxemu.launch(module, sums, kernel="consume_lists", block=32)
    assert sums.tolist() == [sum(range(thread, thread + thread % 4)) for thread in range(32)]


def test_a_full_heap_gives_null_until_something_is_freed(module):
    pointers = allocate(module, HEAP // 4, threads=6)
    assert len(set(pointers[:4])) == 4
    assert pointers.astype(bool).tolist() == [True] * 4 + [False] * 2
    assert not (pointers % 16).any()
    ptxemu.launch(module, pointers, kernel="release", block=6)
    assert not allocate(module, 2**64 - 1)[0]
    assert allocate(module, HEAP)[0]


def test_misuse_of_the_heap_faults(module):
    pointer = allocate(module, 10)
    ptxemu.launch(module, pointer, 9, kernel="poke")
    assert "offset 10 of a block from malloc(10)" in str(fault_of(module, pointer, 10, kernel="poke"))
    assert fault_of(module, pointer + 1, kernel="release").kind == "invalid free"
    ptxemu.launch(module, pointer, kernel="release")
    assert fault_of(module, pointer, kernel="release").kind == "double free"
    assert fault_of(module, pointer, 0, kernel="poke").kind == "use after free"
