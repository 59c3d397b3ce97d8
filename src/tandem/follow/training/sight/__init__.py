"""Supervised training of sight."""
