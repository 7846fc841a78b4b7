"""Every symbol of the driver, so that any program can be linked and loaded.

`names.tsv` lists them, each with the CUDA release that brought it. A test holds it against the toolkit's headers.
"""

import re
from importlib.resources import files

from ptxemu.dropin.driver.abi import CALLS, Needs, call
from ptxemu.dropin.gpu.status import DriverError, Status

PER_THREAD = ("_ptsz", "_ptds")
"""In a call whose symbol ends so, the null stream is the calling thread's own."""
SINCE = {
    symbol: int(release)
    for symbol, release in map(str.split, files(__package__).joinpath("names.tsv").read_text().splitlines())
}


def function_of(symbol: str) -> str:
    """The name by which the documentation and cuGetProcAddress know it."""
    return re.sub(r"(_v\d)?(_pt..)?$", "", symbol)


def not_implemented() -> None:
    raise DriverError(Status.NOT_SUPPORTED, "this function is not emulated")


def declare_the_rest() -> None:
    """Comes after every module has declared its calls."""
    for symbol in sorted(SINCE.keys() - CALLS.keys()):
        if symbol.endswith(PER_THREAD):
            CALLS[symbol] = CALLS[symbol.rpartition("_")[0]]
        else:
            call(symbol, Needs.NOTHING)(not_implemented)
