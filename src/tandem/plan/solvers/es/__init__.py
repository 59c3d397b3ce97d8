"""The method of Eker et al.: networks evolved on sampled returns."""

from tandem.plan.solvers.es.runs import EsSettings, EsSolution, solve

__all__ = ["EsSettings", "EsSolution", "solve"]
