"""Value decomposition networks (VDN; Sunehag et al. 2018): deep Q-learning for a team."""

from tandem.plan.vdn.solver import search

__all__ = ["search"]
