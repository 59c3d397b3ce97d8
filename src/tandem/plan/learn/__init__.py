"""For slow simulators: learn a model from their episodes, and plan on that."""

from tandem.plan.learn.solver import fits, search

__all__ = ["fits", "search"]
