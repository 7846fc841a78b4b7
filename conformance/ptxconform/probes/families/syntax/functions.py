"""Functions, calls, parameters and linkage."""

from ptxconform.probes.families.syntax.check import ADD, ADD_N, Check, Topics, reading

_HEAD = ".func (.param .b32 result) f(.param .b32 x)"
_PROTOTYPE = "proto: .callprototype (.param .b32 _) _ (.param .b32 _);"
_ADDRESS = "mov.u64 %w, f;"
_VPRINTF = (
    ".extern .func (.param .b32 func_retval0) vprintf\n(\n\t.param .b64 format,\n\t.param .b64 values\n)\n;"
)


def _define(head: str = _HEAD, load: str = "ld.param.b32 %t, [x];", plus: int = 7, end: str = "ret;") -> str:
    lines = [".reg .b32 %t;", load, f"add.u32 %t, %t, {plus};", "st.param.b32 [result], %t;", end]
    return "\n".join([head, "{", *(f"    {line}" for line in lines if line), "}"])


def _call(
    statement: str = "call (got), f, (given);", given: str = ".param .b32 given;\nst.param.b32 [given], %a;"
) -> str:
    return f"{{\n{given}\n.param .b32 got;\n{statement}\nld.param.b32 %d, [got];\n}}"


def _calling(statement: str) -> Check:
    return Check(_call(statement), before=_define())


def _defining(definition: str) -> Check:
    return Check(_call(), before=definition)


def _pointer(attributes: str) -> Check:
    return Check(swap=(".u64 input", f".u64 «{attributes}» input"))


def _third(declaration: str, body: str, argument: bytes, plus: int = 7) -> Check:
    return Check(f"{body}\n{ADD_N}", plus, swap=("output)", f"output, {declaration})"), argument=argument)


_RECORD = bytes([100, 0, 0, 0, 101, 0, 0, 0, 7, 0, 0, 0, 102, 0, 0, 0])

TOPICS: Topics = {
    "call": {
        "in_a_scope": _calling("«call (got), f, (given);»"),
        "over_lines": _calling("«call.uni (got), \nf, \n(\ngiven\n);»"),
        "empty_arguments": Check(f"«call.uni \nf, \n(\n);»\n{ADD}", before=".func f()\n{\n    ret;\n}"),
        "same_parameters_twice": Check(f"{_call()}\nmov.u32 %a, %d;\n«{_call()}»", 14, _define()),
        "literal_argument": Check(
            f"«call (%n), f, (-3);»\n{ADD_N}",
            4,
            ".func (.reg .b32 y) f(.reg .b32 x)\n{\n    add.u32 y, x, 7;\n    ret;\n}",
        ),
        "prototype": _calling(f"{_ADDRESS}\n«{_PROTOTYPE}»\ncall (got), %w, (given), proto;"),
        "prototype_over_lines": _calling(
            f"{_ADDRESS}\n«{_PROTOTYPE.replace(':', ' :')}\ncall (got), \n%w, \n(\ngiven\n)\n, proto;»"
        ),
        "prototype_with_array": Check(
            _call(
                f"{_ADDRESS}\nproto: .callprototype (.param .b32 _) _ («.param .align 4 .b8 _[8]»);\n"
                "call (got), %w, (given), proto;",
                ".param .align 4 .b8 given[8];\nst.param.b32 [given], 0;\nst.param.b32 [given+4], %a;",
            ),
            before=_define(_HEAD.replace(".b32 x", ".align 4 .b8 x[8]"), "ld.param.b32 %t, [x+4];"),
        ),
        "table_of_functions": Check(
            _call(f"ld.global.u64 %w, [table+8];\n{_PROTOTYPE}\ncall (got), %w, (given), proto;"),
            before="\n".join(
                [
                    _define(),
                    _define(_HEAD.replace(" f(", " g("), plus=100),
                    ".global .u64 table[2] «= {g, f}»;",
                ]
            ),
        ),
    },
    "function": {
        "declared_first": _defining(f"«{_HEAD};»\n{_define()}"),
        "declared_over_lines": _defining(
            f"«.func  (.param .b32 result) f\n(\n\t.param .b32 x\n)\n;»\n{_define()}"
        ),
        "defined_after_the_kernel": Check(_call(), before=f"{_HEAD};", after=f"«{_define()}»"),
        "unused": Check(before=f"«{_define()}»"),
        "without_parentheses": Check(f"call f;\n{ADD}", before="«.func f»\n{\n    ret;\n}"),
        "without_ret": _defining(f"«{_define(end='')}»"),
        "noreturn": Check(
            f"setp.eq.u32 %p, %thread, 1000;\n@%p call f;\n{ADD}",
            before=".func f() «.noreturn»\n{\n    exit;\n}",
        ),
        "alias": Check(
            _call("call (got), g, (given);"),
            before=f"{_define()}\n{_HEAD.replace(' f(', ' g(')};\n«.alias g, f;»",
        ),
        "kernel_without_ret": Check(
            swap=("st.global.u32 [%out], %d;\n    ret;", "«st.global.u32 [%out], %d;»")
        ),
    },
    "parameter": {
        "pointer": _pointer(".ptr .align 1"),
        "pointer_to_global": _pointer(".ptr .global .align 4"),
        "pointer_without_alignment": _pointer(".ptr .global"),
        "pointer_without_spaces": _pointer(".ptr.global.align 4"),
        "bit_type": Check(swap=(".u64 input", "«.b64» input")),
        "zero_offset": Check(swap=("[input]", "«[input+0]»")),
        "unused": _third("«.param .u32 extra»", "mov.u32 %n, 7;", bytes([100, 0, 0, 0])),
        "byte": _third("«.param .u8 extra»", "ld.param.u8 %n, [extra];", bytes([200]), 200),
        "float": _third(
            "«.param .f32 extra»", "ld.param.b32 %n, [extra];", bytes([0, 0, 192, 63]), 0x3FC0_0000
        ),
        "structure": _third("«.param .align 8 .b8 extra[16]»", "ld.param.u32 %n, [extra+8];", _RECORD),
        "address_taken": _third(
            ".param .align 8 .b8 extra[16]", "«mov.b64 %w, extra;»\nld.param.u32 %n, [%w+8];", _RECORD
        ),
        "address_taken_in_function": _defining(
            _define(load=".reg .b64 %at;\n    «mov.b64 %at, x;»\n    ld.local.b32 %t, [%at];")
        ),
    },
    "linkage": {
        "kernel_not_visible": Check(swap=(".visible .entry", "«.entry»")),
        "weak_kernel": Check(swap=(".visible", "«.weak»")),
        "visible_function": _defining(_define(_HEAD.replace(".func", "«.visible .func»"))),
        "weak_function": _defining(f"«.weak» {_define()}"),
        "unused_extern_function": Check(before=f"«{_VPRINTF}»"),
        "visible_global": reading("«.visible .global» .align 4 .u32 v = 7;"),
        "weak_global": reading("«.weak» .global .align 4 .u32 v = 7;"),
        "common_global": reading("«.common» .global .align 4 .u32 v;", 0),
        "visible_constant": reading("«.visible .const» .align 4 .u32 v = 7;", space="const"),
        "visible_shared": Check(before="«.visible .shared» .align 4 .b8 v[32];"),
    },
}
