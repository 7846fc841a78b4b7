"""The CUDA runtime API, as a layer over `dropin.driver`. Each module declares its calls with `calls.call`.

The runtime adds three things to the driver: a context that is made when it is first needed, kernels and variables
that are known by their host addresses, and each thread's last error.
"""

import pkgutil
from importlib import import_module

from ptxemu.dropin.runtime.calls import MAJORS, entry, exports

for _module in pkgutil.iter_modules(__path__):
    import_module(f"{__name__}.{_module.name}")

__all__ = ["MAJORS", "entry", "exports"]
