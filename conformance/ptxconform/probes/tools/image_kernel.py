"""The kernel that texture and surface probes share: load the operands, pick an image, store the results."""

from collections.abc import Iterable, Mapping, Sequence

from ptxconform import census
from ptxconform.model.images import Image
from ptxconform.model.probe import Observation, Probe
from ptxconform.model.table import TYPE_BYTES, Field, Layout, Table
from ptxconform.probes.tools.kernel import find_row, module

Trial = Mapping[str, int | Sequence[int]]
"""One thread's operands by field. Negative integers stand for their two's complement."""

COORDINATES = {
    "1d": ("x",),
    "2d": ("x", "y"),
    "3d": ("x", "y", "z", "ignored"),
    "a1d": ("layer", "x"),
    "a2d": ("layer", "x", "y", "ignored"),
    "cube": ("x", "y", "z", "ignored"),
    "acube": ("layer", "x", "y", "z"),
    "2dms": ("sample", "x", "y", "ignored"),
    "a2dms": ("sample", "layer", "x", "y"),
}
"""The elements of each geometry's coordinate vector."""


def geometry_of(form: str) -> str:
    return next(word for word in form.split(".") if word in COORDINATES)


def registers(*fields: Field) -> list[str]:
    return [
        f"%{field.name}{index if field.count > 1 else ''}" for field in fields for index in range(field.count)
    ]


def vector(*fields: Field) -> str:
    return "{" + ", ".join(registers(*fields)) + "}"


def tabulate(fields: Iterable[Field], trials: Sequence[Trial]) -> Table:
    layout = Layout.of(fields)
    columns: dict[str, list[int]] = {field.name: [] for field in layout.fields}
    for field in layout.fields:
        for trial in trials:
            value = trial[field.name]
            values = [value] if isinstance(value, int) else value[: field.count]
            columns[field.name] += [each % (1 << 8 * TYPE_BYTES[field.type]) for each in values]
    return Table.of(layout, columns)


def image_probe(
    row: census.Row,
    label: str,
    instruction: str,
    inputs: Table,
    outputs: Sequence[Field],
    images: Sequence[Image],
    *,
    before: Sequence[str] = (),
    after: Sequence[str] = (),
    preamble: Sequence[str] = (),
    held_as: Field | None = None,
    observation: Observation = Observation.VALUES,
) -> Probe:
    """Block i works on image i, whose handle is in %handle. Each field has registers of its own name.

    `held_as` describes the registers of the first output where they pack its values, as f16x2 does.
    """
    name = f"{row.form}[{label}]" if label else row.form
    layout = Layout.of(outputs)
    results = [held_as or outputs[0], *outputs[1:]]
    handles = [f"image{index}" for index, image in enumerate(images) if not image.reference]
    body = [
        *find_row(inputs.layout, layout),
        *(_declare(field) for field in (*inputs.layout.fields, *results)),
        *(line for field in inputs.layout.fields for line in _load(field, inputs.layout)),
        *_pick(handles),
        *before,
        instruction,
        *after,
        *(line for field in results for line in _store(field, layout)),
    ]
    references = [
        f".global .{'texref' if image.sampler else 'surfref'} {image.reference};"
        for image in images
        if image.reference
    ]
    parameters = [f".param .u64 {handle}" for handle in handles]
    blocks = max(len(images), 1)
    return Probe(
        name=name,
        form=row.form,
        family=row.family,
        opcode=row.opcode,
        instruction=instruction,
        ptx=module(name, row.version, body, preamble=[*references, *preamble], parameters=parameters),
        inputs=inputs,
        outputs=layout,
        grid=(blocks, 1, 1),
        block=(inputs.rows // blocks, 1, 1),
        images=tuple(images),
        observation=observation,
    )


def _pick(handles: Sequence[str]) -> list[str]:
    if not handles:
        return []
    lines = [".reg .u64 %handle;", f"ld.param.u64 %handle, [{handles[0]}];"]
    if len(handles) > 1:
        lines += [".reg .pred %picked;", ".reg .u32 %block;", "mov.u32 %block, %ctaid.x;"]
    for index, handle in enumerate(handles[1:], 1):
        lines += [f"setp.eq.u32 %picked, %block, {index};", f"@%picked ld.param.u64 %handle, [{handle}];"]
    return lines


def _declare(field: Field) -> str:
    kind = field.type if field.type in ("f32", "pred") else f"b{max(16, 8 * TYPE_BYTES[field.type])}"
    return f".reg .{kind} {', '.join(registers(field))};"


def _places(field: Field, layout: Layout) -> list[tuple[str, str, int]]:
    """The type in memory, register and offset of each value."""
    size = TYPE_BYTES[field.type]
    kind = "f32" if field.type == "f32" else f"u{8 * size}"
    start = layout.offset(field.name)
    return [(kind, register, start + index * size) for index, register in enumerate(registers(field))]


def _load(field: Field, layout: Layout) -> list[str]:
    return [f"ld.global.{kind} {register}, [%in+{at}];" for kind, register, at in _places(field, layout)]


def _store(field: Field, layout: Layout) -> list[str]:
    if field.type == "pred":
        return [
            ".reg .u32 %flag;",
            f"selp.u32 %flag, 1, 0, %{field.name};",
            f"st.global.u32 [%out+{layout.offset(field.name)}], %flag;",
        ]
    return [f"st.global.{kind} [%out+{at}], {register};" for kind, register, at in _places(field, layout)]
