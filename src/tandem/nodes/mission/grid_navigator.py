"""The navigator node of a grid mission: it drives the whole team, one step at a time."""

from collections.abc import Sequence
from typing import Any

from std_msgs.msg import Bool, UInt32

from tandem.missions.grid.navigator import GridNavigator
from tandem.missions.grid.report import describe_mission
from tandem.missions.grid.site import Site
from tandem.nodes.mission.navigator import NavigatorNode
from tandem.nodes.mission.wiring import STEP
from tandem.nodes.topics import LATCHED, RELIABLE
from tandem.robots.motion import Velocity
from tandem.scenarios.mission.parameters import GridNavigatorParameters
from tandem.util.pages import Page


class GridNavigatorNode(NavigatorNode[GridNavigatorParameters]):
    navigator: GridNavigator

    def __init__(self, **options: Any) -> None:
        super().__init__("navigator", GridNavigatorParameters, **options)
        given = self.settings
        site = Site(given.mission)
        names = given.names(site)
        self._steps = self.create_publisher(UInt32, STEP, LATCHED)
        self._pushes = {n: self.create_publisher(Bool, f"/{n}/pushing", RELIABLE) for n in names}
        self._pushing: tuple[str, ...] = ()
        horizon = None if given.horizon == "inf" else given.horizon
        self.begin(GridNavigator(site, names, horizon, given.seed), site.task.name)

    def describe(self, page: Page) -> None:
        describe_mission(page, self.navigator, self.tracks)

    def announce(self, name: str) -> None:
        super().announce(name)
        if name == self.navigator.names[-1]:
            self._steps.publish(UInt32(data=self.navigator.decisions[name][-1].number))

    def send(self, velocities: Sequence[Velocity], stamp: int) -> None:
        self._tell_pushing(self.navigator.pushing if stamp else ())
        super().send(velocities, stamp)

    def _tell_pushing(self, pushing: tuple[str, ...]) -> None:
        """It is repeated, so that a driver can let it lapse if this node dies."""
        for name in {*self._pushing, *pushing}:
            self._pushes[name].publish(Bool(data=name in pushing))
        self._pushing = pushing
