"""What the driver's JIT does: PTX to checked kernels."""

import re

from ptxemu.dropin.gpu.binaries import ptx_in
from ptxemu.dropin.gpu.setup import Setup
from ptxemu.dropin.gpu.status import Status, refused_as, require
from ptxemu.errors import Refused
from ptxemu.program.kernel import kernel_of
from ptxemu.program.module import program_of
from ptxemu.syntax.tokens import source_text

_HEADER = re.compile(r"\.version\s+(\d{1,3})\.(\d)\s+\.target\s[^\n]*?_(\d+)")
_MANAGED = re.compile(r"\.managed\b([^;=]*)")
_COMMENT = re.compile(r"//[^\n]*|/\*.*?(?:\*/|\Z)", re.DOTALL)


class Code:
    """A module, checked as the JIT of this driver and device would.

    The image is PTX, a fatbin or a cubin. `binaries.image_at` fetches one from an address.
    """

    def __init__(self, image: bytes, setup: Setup, ordinal: int) -> None:
        major, minor = setup.cards[ordinal].capability
        self.architecture = 10 * major + minor
        with refused_as(Status.INVALID_IMAGE, Refused):
            text = source_text(ptx_in(image, self.architecture))
        require(".version" in text, Status.INVALID_IMAGE, "this is not PTX: it has no .version")
        bare = _COMMENT.sub(" ", text)
        header = _HEADER.search(bare)
        major, minor, self.target = map(int, header.groups()) if header else (0, 0, 0)
        newest = setup.newest_ptx
        require(
            (major, minor) <= newest,
            Status.UNSUPPORTED_PTX_VERSION,
            f"unsupported .version {major}.{minor}: this driver takes up to {newest[0]}.{newest[1]}",
        )
        require(
            self.target <= self.architecture,
            Status.INVALID_PTX,
            f".target sm_{self.target} is newer than this device, which is sm_{self.architecture}",
        )
        with refused_as(Status.INVALID_PTX, Refused):
            self.program = program_of(text, setup.profile)
            self.kernels = {name: kernel_of(self.program, name) for name in self.program.kernels}
        words = set(re.findall(r"(?<![.\w])[\w$%]+", " ".join(_MANAGED.findall(bare))))
        self.managed = [
            each for each in self.program.variables if each.space == "global" and each.name in words
        ]
        """The variables that are declared `.attribute(.managed)`."""
