"""What differs between the generations of card that the oracle knows."""

from dataclasses import dataclass

from ptxconform.model.architecture import SM_86, SM_90, Architecture


@dataclass(frozen=True)
class Generation:
    architecture: Architecture


GENERATIONS = {each.architecture: each for each in (Generation(SM_86), Generation(SM_90))}
