"""Stopping and releasing the whole team, on every computer."""
