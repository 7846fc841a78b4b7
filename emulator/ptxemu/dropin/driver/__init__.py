"""The CUDA driver API on the emulator. Each module declares its calls with `abi.call`."""

import pkgutil
from importlib import import_module

from ptxemu.dropin.driver.abi import CALLS, entry

for _module in pkgutil.iter_modules(__path__):
    import_module(f"{__name__}.{_module.name}")

__all__ = ["CALLS", "entry"]
