"""What a report or a recording says about a target."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Identity:
    name: str
    digest: str = ""
    """SHA-256 of the library or source that implements it, where there is one."""
    details: dict[str, str] = field(default_factory=dict)
    processes: int = 0
    """How many can use it at once, or 0 if there is no limit."""
