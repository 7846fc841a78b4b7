"""The CUDA driver API, as a C binding of `dropin.gpu`. Each module declares its calls with `abi.call`.

A call decodes its arguments, asks the system in `state`, and writes the answer through the caller's pointers.
"""

import pkgutil
from importlib import import_module

from ptxemu.dropin.driver.abi import CALLS, entry

for _module in pkgutil.iter_modules(__path__):
    import_module(f"{__name__}.{_module.name}")

__all__ = ["CALLS", "entry"]
