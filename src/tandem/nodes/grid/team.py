"""What the nodes of a mission agree on: who is in the team, and how a step is passed around.

`/step` carries the step's number. A robot's `observation` and `action` are each a KeyValue, of that
number and a name from the model. All three are latched. So is a planner's `policy_id`: a KeyValue
of SOLVED or "file", and a digest of the team policy that it has its part from.
"""

from typing import Self

from pydantic import model_validator

from tandem.errors import TandemError
from tandem.missions.mission import Mission, Site
from tandem.scenarios.schema import ros_name
from tandem.settings import Settings

STEP = "/step"
SOLVED = "solved"
TRUTH = "/truth"
"""From a simulator, latched: the judge's `Truth` as JSON in a String."""


class TeamParameters(Settings):
    mission: Mission = Mission()
    """The task, the kind of robot and the grid, with the keys of a scenario."""
    robots: tuple[str, ...] = ()
    """Their namespaces, in the policy's order. By default they are named for their kind."""

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        for name in self.robots:
            ros_name(name)
        return self

    def names(self, site: Site) -> list[str]:
        if self.robots and len(set(self.robots) - site.props.keys()) != site.robots:
            raise TandemError(f"robots are {list(self.robots)}; the grid needs {site.robots} names")
        return list(self.robots) or site.usual_names
