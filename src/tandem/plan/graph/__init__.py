"""Policy-graph search on a model's tables: team policies with memory, and a bound on the best."""

from tandem.plan.graph.solver import search, solve

__all__ = ["search", "solve"]
