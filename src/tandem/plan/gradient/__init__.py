"""Policy gradient on sampled episodes: team policies with memory, for teams of any size."""

from tandem.plan.gradient.solver import search

__all__ = ["search"]
