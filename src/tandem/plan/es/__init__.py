"""The method of Eker et al.: networks evolved on sampled returns."""

from tandem.plan.es.solver import EsSettings, EsSolution, search, solve

__all__ = ["EsSettings", "EsSolution", "search", "solve"]
