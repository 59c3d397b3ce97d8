"""Calibrating a camera's lens from views of a board."""
