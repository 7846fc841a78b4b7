"""Faults in reading a module's literals and syntax, of the kinds that other emulators' trackers report.

Each is planted in the text, before the emulator sees it.
"""

import re
import struct

import ptxemu
from planting import Fault, function
from ptxconform.model.results import Verdict


def reads(pattern, replacement):
    def launch(right, ptx, *arguments, **keywords):
        return right(re.sub(pattern, replacement, ptx), *arguments, **keywords)

    return function(ptxemu, "launch", launch)


def refused(name, forms, pattern):
    """What matches becomes a syntax error."""
    return Fault(name, forms, reads(pattern, " ? ; "), Verdict.UNSUPPORTED)


def through_single_precision(literal):
    (number,) = struct.unpack(">d", bytes.fromhex(literal[1]))
    return "0d" + struct.pack(">d", *struct.unpack(">f", struct.pack(">f", number))).hex()


LITERALS = [
    Fault(
        "a negative literal on an unsigned type is zero",
        r"(add|sub|min|max|div)\.u(16|32|64)",
        reads(r"(\.u\d+ [^;\[]*, )-\d+", r"\g<1>0"),
    ),
    Fault(
        "a 0d literal keeps only the precision of 0f",
        r"(add|mul|fma\.rn|mov)\.f64",
        reads(r"\b0d(\w{16})", through_single_precision),
    ),
    Fault(
        "a 64-bit decimal literal is cut to 32 bits",
        r"(and|or|xor)\.b64|mul\.lo\.s64",
        reads(r"-\d{12,}", lambda literal: str(int(literal[0]) % 2**32)),
    ),
    Fault(
        "a hexadecimal literal stops at the largest signed number",
        r"(and|xor|mov)\.b64",
        reads(r"0x[89A-F]\w{15}", "0x7FFFFFFFFFFFFFFF"),
    ),
    Fault(
        "a 0f literal under a bit type is converted to an integer",
        r"(mov|selp|st\.global)\.b32",
        reads(
            r"(\.b32 [^;]*)0f(\w{8})",
            lambda found: f"{found[1]}{int(*struct.unpack('>f', bytes.fromhex(found[2])))}",
        ),
    ),
    Fault(
        "a literal in operand c is zero",
        r"mad\.lo\.s(16|32|64)|sad\.u32|prmt\.b32",
        reads(r"(%\w+, %\w+, %\w+, )-\d+;", r"\g<1>0;"),
    ),
    Fault(
        "a predicate literal is true only if it is 1",
        r"(mov|and|or|xor)\.pred",
        reads(r"(\.pred [^;]*)-1\b", r"\g<1>0"),
    ),
    Fault(
        "a literal stored to a parameter is lost",
        r"st\.param\.[us](32|64)",
        reads(r"(st\.param\.[us]\d+ \[\w+\], )[-\d]\w*", r"\g<1>0"),
    ),
    Fault(
        "a literal with a leading zero is decimal", r"syntax\.constant\.octal", reads(r", 0(\d+);", r", \1;")
    ),
    refused("the U suffix is refused", r"(add|mul\.lo|shr|setp\.lt)\.u32", r"\b\d\w*U\b"),
    refused("a literal in a vector is refused", r"st\.global\.v2\.[fu]32|mov\.b64", r"\{[-\d]\w*, %"),
    refused("a negative offset is refused", r"(ld|st|atom)\.global(\.add)?\.u32", r"\+-\d+\]"),
]

SYNTAX = [
    refused("the .ptr attribute is refused", r"syntax\.parameter\.pointer\w*", r"\.ptr\b"),
    refused("debug sections are refused", r"syntax\.section\.\w+", r"\.section\b"),
    refused("inlined_at is refused", r"syntax\.debug\.location_inlined\w*", r"\binlined_at\b"),
    refused("braces around one register are refused", r"syntax\.operand\.braces\w+", r"\{ %\w+ \}"),
    refused(".visible is refused on a constant", r"syntax\.linkage\.visible_constant", r"\.visible \.const"),
    refused(".weak is refused", r"syntax\.linkage\.weak\w+", r"\.weak\b"),
    refused(".maxntid needs three numbers", r"syntax\.performance\.maxntid_one\w+", r"\.maxntid \d+\n"),
    refused("a call must fit on one line", r"syntax\.call\.\w*over_lines", r"\bcall\b[^;\n]*, \n"),
    refused(
        "a line has at most 1,024 characters", r"syntax\.(spacing\.long_line|\w+\.long)", r"(?m)^.{1025}"
    ),
    Fault(
        "a scope hides no register",
        r"syntax\.scope\.hiding_a_register",
        reads(r"(?s)(\.reg \.b32 (%\w+);.*;\s*\{\s*)\.reg \.b32 \2;", r"\1"),
    ),
    Fault(
        "the offset in an address initialiser is dropped",
        r"syntax\.initialiser\.\w*address_with_offset",
        reads(r"(= [\w()]+)\+\d+;", r"\1;"),
    ),
    Fault(
        "a block comment ends with its line",
        r"syntax\.comment\.over_lines",
        reads(r"(?m)/\*$|^\s*\*/", ""),
    ),
]

FAULTS = LITERALS + SYNTAX
