"""Where each kind of variable may be declared."""

from ptxemu.errors import Refused
from ptxemu.syntax import tree
from ptxemu.syntax.declarations import OPAQUE_TYPES

_FIRST_WITH_ABI = 3.0
"""Until then no function had a stack, so a module could have registers and local memory of its own."""


def check_in_module(variable: tree.Variable, version: float) -> None:
    if variable.space == "param" or (variable.space in ("reg", "local") and version >= _FIRST_WITH_ABI):
        raise Refused(f"a .{variable.space} variable must be declared in a function", variable.line)
    if variable.type in OPAQUE_TYPES and variable.space != "global":
        raise Refused(f"a .{variable.type} must be in .global", variable.line)


def check_in_function(variable: tree.Variable) -> None:
    if variable.type in OPAQUE_TYPES or variable.space == "tex":
        raise Refused(
            f"{variable.name} must be declared in the module, or as a kernel's parameter", variable.line
        )
    if variable.space == "param":
        _check_parameter(variable)


def check_signature(function: tree.Function) -> None:
    for variable in (*function.returns, *function.parameters):
        if not function.is_kernel:
            check_in_function(variable)
        elif variable.space == "param":
            _check_parameter(variable)
        else:
            raise Refused(f"the kernel parameter {variable.name} must be bytes in .param", variable.line)
        if None in variable.dimensions and (function.is_kernel or function.parameters[-1:] != [variable]):
            reason = f"{variable.name}[] needs a length: only the last parameter of a .func can do without"
            raise Refused(reason, variable.line)


def _check_parameter(variable: tree.Variable) -> None:
    if not variable.dimensions and (variable.vector > 1 or variable.type == "f16x2"):
        raise Refused(f"{variable.name} is a vector, which .param holds only in an array", variable.line)
