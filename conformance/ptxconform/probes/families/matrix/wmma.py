"""wmma: its fragments are opaque, so every probe goes from matrices in memory to a matrix in memory.

A load of A or B is seen through a product, and a load or store of an accumulator through a copy.
"""

from collections.abc import Iterator, Sequence

from ptxconform import census
from ptxconform.model.matrix import MatrixForm, fragment, in_memory, parse
from ptxconform.model.probe import Probe
from ptxconform.model.table import Field, Layout
from ptxconform.probes.families.matrix import operands, warp

_ALIGNMENT_BITS = 256
"""Each line of a matrix must be aligned to the size of a fragment, and none is larger than this."""
_FILLER = 0x4B4B4B4B4B4B4B4B
"""Lies between the lines of a matrix. It is a finite number in every type."""


def probes(row: census.Row) -> Iterator[Probe]:
    yield _probe(row, _trials(parse(row.form), _is_strided(row)))


def in_many_warps(row: census.Row) -> Probe:
    """The row must have no stride."""
    return _probe(row, operands.exact_trials(warp.WARPS))


def _is_strided(row: census.Row) -> bool:
    return bool(parse(row.form).moved) and not row.example.endswith(("];", "};"))


def _trials(form: MatrixForm, strided: bool) -> list[str]:
    if not form.multiplies:
        return ["exact", "extremes" if form.types["c"] == "s32" else "wide exponents"]
    if form.moved:
        return ["exact"] * (len(_strides(form)) if strided else 1)
    return operands.trials(form)


def _probe(row: census.Row, trials: Sequence[str]) -> Probe:
    form, strided = parse(row.form), _is_strided(row)
    strides = _strides(form) if strided else []
    # Of the two probes of a generic form, one points into each space.
    in_shared = ".shared" in row.form or (strided and not form.has("global"))
    sources = "abc" if form.multiplies else "c"
    registers = {
        name: warp.Registers.of(form, name) for name in (sources + "d" if form.multiplies else sources)
    }
    results = registers.get("d", registers["c"])

    inputs = warp.table(_columns(form, sources, strides, trials))
    fields = [_field(form, "d", "d", strides)]
    if form.has("load"):
        fields.append(operands.field("fragment", form.types[form.moved], len(fragment(form, form.moved))))
    outputs = Layout.of(fields)

    setup: list[str] = []
    finish: list[str] = []
    addresses = {name: f"[%in+{inputs.layout.offset(name)}]" for name in sources} | {"d": "[%out]"}
    if strided:
        setup += [".reg .u32 %stride;", f"ld.global.u32 %stride, [%in+{inputs.layout.offset('stride')}];"]
    if form.moved:
        before, addresses[form.moved], finish = _reach(form, in_shared, inputs.layout, outputs)
        setup += before

    def move(name: str) -> str:
        held = results if name == "d" else registers[name]
        pair = f"{addresses[name]}, {held}" if name == "d" else f"{held}, {addresses[name]}"
        if name == form.moved:
            return f"{row.form} {pair}{', %stride' * strided};"
        verb = "store" if name == "d" else "load"
        qualifiers = f"{form.layouts[name]}.{_shape(form)}.global.{form.types[name]}"
        return f"wmma.{verb}.{name}.sync.aligned.{qualifiers} {pair};"

    steps = {name: move(name) for name in sources}
    if form.multiplies:
        steps[""] = f"{_multiplication(form)} {', '.join(str(registers[name]) for name in 'dabc')};"
    steps["d"] = move("d")
    if form.has("load"):
        finish += registers[form.moved].store(outputs.offset("fragment"))
    portable = form.moved == "d" or (not form.moved and form.types["d"] == "s32")
    work = [*setup, *steps.values(), *finish]
    label = "stride" if strided else ""
    return warp.probe(row, label, steps[form.moved], registers.values(), work, inputs, outputs, portable)


def _strides(form: MatrixForm) -> list[int]:
    """The two least that leave a gap between lines."""
    step = _ALIGNMENT_BITS // form.bits(form.moved)
    least = (form.lines(form.moved)[1] // step + 1) * step
    return [least, least + step]


def _field(form: MatrixForm, name: str, operand: str, strides: list[int]) -> Field:
    count, length = form.lines(operand)
    stride = max(strides, default=length) if operand == form.moved else length
    return operands.field(name, form.types[operand], count * stride)


def _columns(
    form: MatrixForm, sources: str, strides: list[int], trials: Sequence[str]
) -> dict[Field, list[list[int]]]:
    columns = {}
    for name in sources:
        field = _field(form, name, name, strides)
        spacings = strides if strides and name == form.moved else [None] * len(trials)
        columns[field] = [_laid_out(form, name, field, *each) for each in zip(trials, spacings, strict=True)]
    if form.moved == "d" and strides:
        field = _field(form, "before", "d", strides)
        columns[field] = [[_FILLER % (1 << form.bits("d"))] * field.count] * len(trials)
    if strides:
        columns[Field("stride", "u32")] = [[stride] for stride in strides]
    return columns


def _laid_out(form: MatrixForm, name: str, field: Field, trial: str, stride: int | None) -> list[int]:
    width, matrix = form.bits(name), operands.matrix(form, name, trial)
    elements = [_FILLER % (1 << width)] * (8 * field.size // width)
    for cell, at in in_memory(form, name, stride).items():
        elements[at] = matrix[cell]
    return operands.pack(elements, width)


def _reach(
    form: MatrixForm, in_shared: bool, inputs: Layout, outputs: Layout
) -> tuple[list[str], str, list[str]]:
    """What comes before the load or store under test, its address, and what comes after.

    A strided store overwrites a copy of the field `before`, which shows that it leaves the gaps alone.
    """
    storing = form.moved == "d"
    name = "before" if storing else form.moved
    size = (outputs if storing else inputs).field(form.moved).size
    given = any(field.name == name for field in inputs.fields)
    source, output = ("global", "%in", inputs.offset(name) if given else 0), ("global", "%out", 0)
    space, register, offset = place = ("shared", "%tile", 0) if in_shared else output if storing else source
    before = warp.declare_tile(size) if in_shared else []
    if given and place != source:
        before += warp.copy("fill", size, source, place)
    if f".{space}" not in form.name:
        before += [".reg .u64 %generic;", f"cvta.{space}.u64 %generic, {register};"]
        register = "%generic"
    after = ["bar.sync 0;", *warp.copy("drain", size, place, output)] if storing and in_shared else []
    return before, f"[{register}+{offset}]", after


def _shape(form: MatrixForm) -> str:
    return f"m{form.m}n{form.n}k{form.k}"


def _multiplication(form: MatrixForm) -> str:
    if not form.moved:
        return form.name
    operation = ".xor.popc" if form.types["a"] == "b1" else ""
    types = ".".join(form.types[name] for name in ("dc" if form.types["a"] == "f16" else "dabc"))
    return f"wmma.mma{operation}.sync.aligned.{form.layouts['a']}.{form.layouts['b']}.{_shape(form)}.{types}"
