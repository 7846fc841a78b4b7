"""What the driver's JIT does: PTX to checked kernels."""

import re

from ptxemu.dropin.gpu.binaries import ptx_in
from ptxemu.dropin.gpu.ptx_text import header_of, without_comments
from ptxemu.dropin.gpu.setup import Setup
from ptxemu.dropin.gpu.status import Status, refused_as, require
from ptxemu.errors import Refused
from ptxemu.program.kernel import kernel_of
from ptxemu.program.module import program_of
from ptxemu.syntax.tokens import source_text

_MANAGED = re.compile(r"\.managed\b([^;=]*)")


class Code:
    """A module, checked as the JIT of this driver and device would.

    The image is PTX, a fatbin or a cubin. `binaries.image_at` fetches one from an address.
    """

    def __init__(self, image: bytes, setup: Setup, ordinal: int) -> None:
        text = text_of(image, setup, ordinal)
        bare = without_comments(text)
        self.target, self.architecture = header_of(bare)[1], setup.cards[ordinal].architecture
        with refused_as(Status.INVALID_PTX, Refused):
            self.program = program_of(text, setup.profile)
            self.kernels = {name: kernel_of(self.program, name) for name in self.program.kernels}
        words = set(re.findall(r"(?<![.\w])[\w$%]+", " ".join(_MANAGED.findall(bare))))
        self.managed = [
            each for each in self.program.variables if each.space == "global" and each.name in words
        ]
        """The variables that are declared `.attribute(.managed)`."""


def text_of(image: bytes, setup: Setup, ordinal: int) -> str:
    """The PTX in an image, if its header suits this driver and device."""
    architecture, newest = setup.cards[ordinal].architecture, setup.newest_ptx
    with refused_as(Status.INVALID_IMAGE, Refused):
        text = source_text(ptx_in(image, architecture))
    require(".version" in text, Status.INVALID_IMAGE, "this is not PTX: it has no .version")
    version, target = header_of(without_comments(text))
    require(
        version <= newest,
        Status.UNSUPPORTED_PTX_VERSION,
        f"unsupported .version {version[0]}.{version[1]}: this driver takes up to {newest[0]}.{newest[1]}",
    )
    require(
        target <= architecture,
        Status.INVALID_PTX,
        f".target sm_{target} is newer than this device, which is sm_{architecture}",
    )
    return text
