"""Policy gradient on sampled episodes: team policies with memory, for teams of any size."""

from tandem.plan.solvers.gradient.climbs import search

__all__ = ["search"]
