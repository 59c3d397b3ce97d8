"""Simulated people: how they walk, how they look, and how any engine gains them."""
