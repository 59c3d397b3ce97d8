"""What the grid problems have in common."""

import hashlib
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property

from tandem.plan import limits
from tandem.plan.grids.layout import Layout
from tandem.plan.model import Model


@dataclass(frozen=True)
class Grid(ABC):
    """A `Problem` that is sampled from its rules, and tabulated only when asked."""

    name: str
    layout: Layout
    noise: float  # the probability that an action goes wrong
    known_start: bool  # else the robots may start anywhere
    discount: float = 1.0

    @property
    def robots(self) -> int:
        return len(self.layout.starts)

    def tabulate(self) -> Model:
        if isinstance(self._tabulated, limits.TooLargeError):
            raise self._tabulated
        return self._tabulated

    @cached_property
    def fingerprint(self) -> str:
        """That of its tables, so that a policy also fits the .dpomdp file written from it."""
        if isinstance(self._tabulated, Model):
            return self._tabulated.fingerprint
        return hashlib.sha256(repr(self._rules()).encode()).hexdigest()[:16]

    def _rules(self) -> tuple:
        layout = self.layout
        return (layout.cells, layout.starts, layout.box, float(self.noise), self.known_start)

    @cached_property
    def _tabulated(self) -> Model | limits.TooLargeError:
        try:
            return self._model()
        except limits.TooLargeError as error:
            return limits.TooLargeError(f"this {self.name} grid is too large to tabulate: {error}")

    @abstractmethod
    def _model(self) -> Model: ...
