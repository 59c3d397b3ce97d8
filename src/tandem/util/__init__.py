"""Helpers that know nothing of robots: files, signals, progress and reports."""
