"""Chooses the definition that an instruction means, or says why there is none."""

from ptxemu import card
from ptxemu.errors import Refused
from ptxemu.isa import matching
from ptxemu.isa.matching import Match, Parameter
from ptxemu.isa.notation import Kind, Since
from ptxemu.program.calls import bind_call
from ptxemu.program.names import Names
from ptxemu.program.operands import Binder, Mismatch
from ptxemu.program.ops import CARRY, Destination, Op, Routine, Source
from ptxemu.syntax import tree
from ptxemu.syntax.types import TYPES


def decode(
    statement: tree.Instruction, names: Names, routine: Routine, module: Since
) -> tuple[Op, list[Routine]]:
    """The op, and the routines whose address it takes. `module` holds the version and the target."""
    count = len(statement.operands)
    matches = matching.matches(statement.mnemonic)
    newer: list[Since] = []
    reasons: list[tuple[int, str]] = []  # the reason of the attempt that got furthest is given
    for match in matches:
        if match.definition.kind is Kind.NEWER:
            newer += [match.since for signature in match.signatures if len(signature) in (0, count)]
            continue
        if match.definition.check and not match.signatures:
            reasons.append((0, str(match.definition.check(match.form))))
        for signature in match.signatures:
            if len(signature) != count and not (signature and signature[0].role == "call"):
                reasons.append((-1, f"it does not take {count} operand{'s' * (count != 1)}"))
                continue
            binder = Binder(match, names, routine)
            try:
                guard = _bind(binder, signature, statement)
            except Mismatch as mismatch:
                reasons.append((len(binder.sources) + len(binder.destinations), str(mismatch)))
                continue
            if reason := _unavailable(match, binder, module):
                reasons.append((count + 3, reason))
                continue
            return _op(binder, guard, statement), binder.routines_named
    if newer and not any(progress > count + 2 for progress, _ in reasons):
        reason = f"it {card.needs(min(since.sm for since in newer))}"
    else:
        reason = (
            max(reasons, key=lambda ranked: ranked[0])[1]
            if reasons
            else matching.why_unknown(statement.mnemonic)
        )
    raise Refused(f"{statement.mnemonic[:200]}: {reason[:300]}", statement.line)


def _bind(binder: Binder, signature: tuple[Parameter, ...], statement: tree.Instruction) -> Source | None:
    if signature and signature[0].role == "call":
        binder.call = bind_call(binder, statement.operands)
    else:
        for parameter, operand in zip(signature, statement.operands, strict=True):
            binder.bind(parameter, operand)
    return binder.source(statement.guard, TYPES["pred"]) if statement.guard else None


def _unavailable(match: Match, binder: Binder, module: Since) -> str | None:
    since, definition = binder.since, match.definition
    if since.sm > module.sm:
        return f"it needs sm_{since.sm} or later, and the module's .target is sm_{module.sm}"
    if since.ptx > module.ptx:
        return f"it needs .version {since.ptx} or later, and the module has {module.ptx}"
    if match.removed and module.later(match.removed) == module:
        return f"it is not supported from .version {match.removed.ptx} on this target"
    # Selectors and immediates are known only now.
    return definition.check(binder.form) if definition.check and binder.form.details else None


def _op(binder: Binder, guard: Source | None, statement: tree.Instruction) -> Op:
    definition, form = binder.definition, binder.form
    if definition.reads_carry:
        binder.sources["carry"] = Source(CARRY, 1)
    if "cc" in form:
        binder.destinations.append(Destination(CARRY, CARRY.type))
    communicates = (
        definition.communicates(form) if callable(definition.communicates) else definition.communicates
    )
    return Op(
        definition=definition,
        form=form,
        sources=binder.sources,
        destinations=binder.destinations,
        links=binder.links,
        call=binder.call,
        guard=guard,
        communicates=communicates,
        routine=binder.routine,
        syntax=statement,
    )
