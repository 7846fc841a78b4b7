"""Every refusal and fault."""


class Error(Exception):
    """The base of all that ptxemu raises. `line` is the PTX line at fault, where there is one."""

    def __init__(self, reason: str, line: int | None = None) -> None:
        super().__init__(reason)
        self.reason = reason
        self.line = line

    def __str__(self) -> str:
        return self.reason if self.line is None else f"line {self.line}: {self.reason}"


class Refused(Error):
    """The module is not PTX that the emulated card accepts, or needs what is not emulated."""


class Fault(Error):
    """A launch could not start or did not finish. `kind` is a short fixed phrase, such as "misaligned"."""

    def __init__(self, reason: str, line: int | None = None, kind: str = "") -> None:
        super().__init__(reason, line)
        self.kind = kind
