"""Missions on a building's map, where each robot decides when its own action ends.

Points are in `map`.
"""
