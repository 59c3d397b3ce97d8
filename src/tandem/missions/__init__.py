"""Robots carry out a team's plan: from poses to observations, and from actions to motion.

    PoseSource -> observation -> each robot's planner -> action -> Executor -> velocity

A point is a complex number, x + iy in metres.
"""

from tandem.missions.grid_task import GridTask
from tandem.missions.task import Situation, TeamTask
from tandem.plan.grids import Cell

__all__ = ["Cell", "GridTask", "Situation", "TeamTask"]
