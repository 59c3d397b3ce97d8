"""What the simulator node adds for a person: whom the follower takes for its leader, in truth."""

import numpy as np
from geometry_msgs.msg import PoseStamped
from visualization_msgs.msg import Marker, MarkerArray

from tandem.nodes import drawing
from tandem.nodes.base import TandemNode
from tandem.nodes.messages import pose_of, stamp_of
from tandem.nodes.topics import RELIABLE
from tandem.robots.person import PERSON
from tandem.scenarios.result import Result
from tandem.worlds.walkers.judge import Judge
from tandem.worlds.walkers.world import WalkerWorld


class PersonJudge:
    """It also draws the passers-by, who have no topics of their own."""

    def __init__(self, node: TandemNode, world: WalkerWorld, follower: str) -> None:
        self._world = world
        self._judge = Judge(world)
        self._markers = node.create_publisher(MarkerArray, "/markers/walkers", RELIABLE)
        node.create_subscription(PoseStamped, f"{follower}/leader_pose", self._on_pose, RELIABLE)

    def show(self, stamp: int) -> None:
        """As each frame is taken."""
        self._judge.add_frame(stamp)
        if self._markers.get_subscription_count():
            self._markers.publish(MarkerArray(markers=self._walkers()))

    @property
    def result(self) -> Result:
        seconds = round(self._judge.wrong * self._world.scene.period, 3)
        if seconds:
            reason = f"the follower took someone else for its leader for {seconds:g} s"
            return Result(success=False, reason=reason, wrong_person_seconds=seconds)
        if not self._judge.right:
            return Result(success=False, reason="the follower never chose its leader")
        return Result(wrong_person_seconds=0.0)

    def _on_pose(self, seen: PoseStamped) -> None:
        self._judge.add_sighting(stamp_of(seen.header), complex(*pose_of(seen.pose)[:2]))

    def _walkers(self) -> list[Marker]:
        markers = []
        for index, person in enumerate(self._world.people[1:]):
            pose = np.array([person.position.real, person.position.imag, person.heading])
            size = [PERSON.diameter, PERSON.diameter, PERSON.size.height]
            red, green, blue = (part / 255 for part in person.looks.shirt)
            markers.append(
                drawing.solid("walkers", index, Marker.CYLINDER, pose, size, (red, green, blue))
            )
        return markers
