"""Missions on a grid of cells, where the whole team moves in step.

Points are in the grid's own frame: the origin at its bottom left corner, x along the columns and y
against the rows.
"""
