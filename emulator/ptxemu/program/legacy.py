"""Rewrites a function from before PTX 1.4 in the terms of 1.4."""

from ptxemu.syntax import tree

FIRST_MODERN_VERSION = 1.4

_IMPLIED = {
    **{
        f"{opcode}.f32": f"{opcode}.approx.ftz.f32" for opcode in "div rcp sqrt rsqrt sin cos lg2 ex2".split()
    },
    **{f"{opcode}.f64": f"{opcode}.rn.f64" for opcode in "div rcp sqrt mad".split()},
    "rsqrt.f64": "rsqrt.approx.f64",
}


def modernise(function: tree.Function) -> None:
    """Kernels declared their parameters in their bodies, and roundings went without saying."""
    if function.body is None:
        return
    statements = []
    for statement in function.body.statements:
        if function.is_kernel and isinstance(statement, tree.Variable) and statement.space == "param":
            function.parameters.append(statement)
        else:
            statements.append(_explicit(statement))
    function.body = tree.Scope(statements)


def _explicit(statement: tree.Statement) -> tree.Statement:
    if isinstance(statement, tree.Scope):
        return tree.Scope(list(map(_explicit, statement.statements)))
    if isinstance(statement, tree.Instruction) and statement.mnemonic in _IMPLIED:
        outline = tree.Outline(_IMPLIED[statement.mnemonic], statement.operands, statement.guard)
        return tree.Instruction(outline, statement.line, statement.position)
    return statement
