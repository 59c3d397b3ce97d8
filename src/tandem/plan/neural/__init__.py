"""Policies that are networks over the variables of an observation."""
