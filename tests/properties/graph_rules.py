"""The table of rules. A rule adds an operator or a few on `x`, and returns what they make, or
None if `x` does not suit it."""

from collections.abc import Callable
from dataclasses import dataclass

FLOAT = ("float",)
NUMBER = ("float", "int32", "int64")
ANY = (*NUMBER, "bool")


@dataclass(frozen=True)
class Rule:
    apply: Callable
    kinds: tuple
    ranks: range
    exact: bool  # needs a value that has not been rounded
    empty: bool  # takes empty tensors

    def takes(self, x):
        return (
            x.kind in self.kinds
            and x.rank in self.ranks
            and (x.grid is not None or not self.exact)
            and (self.empty or not x.ever_empty)
        )


RULES = []


def rule(kinds=FLOAT, ranks=(0, 5), *, exact=False, empty=False, weight=1):
    def register(function):
        RULES.extend([Rule(function, kinds, range(ranks[0], ranks[1] + 1), exact, empty)] * weight)
        return function

    return register
