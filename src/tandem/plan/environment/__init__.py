"""Environments that others wrote, as problems."""

from tandem.plan.environment.wrapper import Environment

__all__ = ["Environment"]
