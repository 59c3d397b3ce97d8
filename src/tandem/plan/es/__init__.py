"""The method of Eker et al.: networks evolved on sampled returns."""

from tandem.plan.es.solver import EsSettings, EsSolution, solve

__all__ = ["EsSettings", "EsSolution", "solve"]
