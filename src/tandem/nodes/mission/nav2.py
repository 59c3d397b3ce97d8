"""The `Executor` of `drive: nav2`: each robot's own Nav2 makes its trips.

A goal goes out on `goal_pose`, which bt_navigator hands to its own action. That action's status
topic and cancel service have types from action_msgs, so nav2_msgs is not needed.
"""

import cmath
import math
import time
from collections.abc import Sequence

import numpy as np
from action_msgs.msg import GoalStatus, GoalStatusArray
from action_msgs.srv import CancelGoal
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from geometry_msgs.msg import PoseStamped

from tandem.missions.building.floor import length_of
from tandem.missions.building.site import Building
from tandem.missions.executor import Outcome
from tandem.missions.navigator import Clock
from tandem.missions.poses.source import Pose, PoseSource
from tandem.nodes.base import OK, TandemNode
from tandem.nodes.messages import to_header, to_pose
from tandem.nodes.stopping.confirmation import HELD, ROBOTS
from tandem.nodes.topics import LATCHED, RELIABLE
from tandem.robots.motion import STILL, Velocity

GOAL = "goal_pose"
STATUS = "navigate_to_pose/_action/status"
CANCEL = "navigate_to_pose/_action/cancel_goal"
RESEND_PERIOD = 3.0
"""Nav2 gives no word of a goal that it rejects, as it does until it is active."""
ACCEPT_TIMEOUT = 20.0
CANCEL_PERIOD = 0.2
GOAL_RADIUS = 1.0
"""Metres. A success further from the place was that of someone else's goal."""
TRIP_TIMEOUT = 180.0
"""Seconds that a trip may take beyond three times its driving time."""
_ACTIVE = GoalStatus.STATUS_ACCEPTED, GoalStatus.STATUS_EXECUTING, GoalStatus.STATUS_CANCELING


class Nav2Link:
    """One robot's bt_navigator."""

    def __init__(self, node: TandemNode, name: str) -> None:
        self._node = node
        self._goals = node.create_publisher(PoseStamped, f"/{name}/{GOAL}", RELIABLE)
        self._cancel = node.create_client(CancelGoal, f"/{name}/{CANCEL}")
        self._statuses: dict[bytes, int] = {}
        self._earlier: set[bytes] = set()
        self._sent_at = self._cancelled_at = -math.inf
        self._wanted = False
        node.create_subscription(GoalStatusArray, f"/{name}/{STATUS}", self._on_status, LATCHED)

    @property
    def ready(self) -> bool:
        """No goal is sent that could not be cancelled."""
        return bool(self._goals.get_subscription_count() and self._cancel.service_is_ready())

    @property
    def idle(self) -> bool:
        """It has no goal, and none is on its way there."""
        on_its_way = time.monotonic() - self._sent_at < RESEND_PERIOD and not self._since_sent()
        return not (on_its_way or any(status in _ACTIVE for status in self._statuses.values()))

    @property
    def status(self) -> int | None:
        """That of the goal which was last sent, once Nav2 has accepted it."""
        statuses = self._since_sent() if self._wanted else []
        # A goal that is sent again aborts the one before it.
        for preferred in *_ACTIVE, GoalStatus.STATUS_SUCCEEDED:
            if preferred in statuses:
                return preferred
        return statuses[-1] if statuses else None

    def send(self, goal: Pose) -> None:
        """Call it until there is a `status`."""
        if self.ready and (self.idle or time.monotonic() - self._sent_at > RESEND_PERIOD):
            self._earlier = set(self._statuses)
            self._sent_at = time.monotonic()
            self._wanted = True
            # With no stamp, Nav2 takes its latest transform, whatever the two clocks say.
            self._goals.publish(PoseStamped(header=to_header(0, "map"), pose=to_pose(goal.array)))

    def forget(self) -> None:
        self._wanted = False

    def cancel(self) -> None:
        """Call it until the link is `idle`. A request that names no goal cancels them all."""
        self.forget()
        if not self.idle and time.monotonic() - self._cancelled_at >= CANCEL_PERIOD:
            self._cancelled_at = time.monotonic()
            self._cancel.call_async(CancelGoal.Request())

    def _since_sent(self) -> list[int]:
        return [status for goal, status in self._statuses.items() if goal not in self._earlier]

    def _on_status(self, message: GoalStatusArray) -> None:
        self._statuses = {
            bytes(one.goal_info.goal_id.uuid): one.status for one in message.status_list
        }


class Nav2Trips:
    def __init__(
        self, node: TandemNode, building: Building, sources: Sequence[PoseSource], clock: Clock
    ) -> None:
        self._node = node
        self._building = building
        self._sources = sources
        self._clock = clock
        self._links = [Nav2Link(node, source.name) for source in sources]
        self._routes = [np.zeros(0, complex) for _ in sources]
        self._deadlines: dict[int, float] = {}
        """For each robot that is on a trip."""
        self._accepted_at = [0.0] * len(sources)
        self._outcomes: dict[int, Outcome] = {}
        self._paused = False
        self._diagnostics = node.create_publisher(DiagnosticArray, "/diagnostics", 10)
        node.every(CANCEL_PERIOD, self._confirm_stop)
        node.moves_robots = True

    def start(self, robot: int, goal: complex) -> None:
        route = self._building.floor.route(self._sources[robot].pose.point, goal)
        now = self._clock.elapsed
        self._routes[robot] = route if len(route) else np.array([goal])
        self._deadlines[robot] = now + TRIP_TIMEOUT + 3 * length_of(route) / self._building.speed
        self._accepted_at[robot] = now
        self._outcomes.pop(robot, None)
        self._links[robot].forget()

    def outcome(self, robot: int) -> Outcome | None:
        return self._outcomes.get(robot)

    def park(self, robot: int) -> None:
        """Nav2's robots treat each other as obstacles, and none makes way."""

    def cancel(self, robot: int) -> None:
        self._deadlines.pop(robot, None)

    def route(self, robot: int) -> np.ndarray:
        """The shortest on the map. Nav2 plans its own."""
        return self._routes[robot]

    def commands(self) -> list[Velocity]:
        self._paused = False
        for robot, link in enumerate(self._links):
            if robot not in self._deadlines:
                link.cancel()
            elif outcome := self._advance(robot):
                self._outcomes[robot] = outcome
                del self._deadlines[robot]
        return [STILL] * len(self._links)

    def pause(self) -> None:
        self._paused = True
        for robot, link in enumerate(self._links):
            self._accepted_at[robot] = self._clock.elapsed
            link.cancel()

    def close(self) -> None:
        """Twice, for a goal that Nav2 had yet to accept."""
        for _ in range(2):
            if not all(link.idle for link in self._links):
                self.pause()
                time.sleep(CANCEL_PERIOD)
        self.pause()

    def _advance(self, robot: int) -> Outcome | None:
        link = self._links[robot]
        route = self._routes[robot]
        now = self._clock.elapsed
        if not link.ready or link.status is None:
            link.send(Pose(route[-1], cmath.phase(route[-1] - route[-2:][0])))
            return Outcome.STUCK if now - self._accepted_at[robot] > ACCEPT_TIMEOUT else None
        self._accepted_at[robot] = now
        if link.status in _ACTIVE:
            return Outcome.BLOCKED if now > self._deadlines[robot] else None
        there = abs(self._sources[robot].pose.point - route[-1]) < GOAL_RADIUS
        succeeded = link.status == GoalStatus.STATUS_SUCCEEDED
        return Outcome.ARRIVED if succeeded and there else Outcome.BLOCKED

    def _confirm_stop(self) -> None:
        """As a driver would, so that `tandem stop` can tell which robots have stopped."""
        statuses = [
            DiagnosticStatus(
                level=OK,
                name=f"/{source.name}/nav2",
                message="idle" if link.idle else "on a trip",
                hardware_id=source.name,
                values=[
                    KeyValue(key=HELD, value=str(self._paused and link.ready and link.idle)),
                    KeyValue(key=ROBOTS, value=source.name),
                ],
            )
            for source, link in zip(self._sources, self._links, strict=True)
        ]
        header = to_header(time.time_ns(), "")
        self._diagnostics.publish(DiagnosticArray(header=header, status=statuses))
