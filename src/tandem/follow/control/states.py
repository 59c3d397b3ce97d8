"""What a follower has decided, and why."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum
from typing import Any

from tandem.follow.perception.detector import Box, Detection
from tandem.robots.motion import Velocity


class FollowState(Enum):
    FOLLOWING = "following"
    OUT_OF_VIEW = "no leader in view: driving along its trail to where it was last seen"
    DETOUR = "steering round something on the trail"
    TOO_CLOSE = "not driving forwards: the leader is too close"
    REVERSED = "not reversing: it has backed far enough"
    BLOCKED = "stopped: something is between it and the leader"
    NO_ROOM = "stopped: something is on the trail, and there is no room to pass it"
    OBSTACLE = "not driving on: its scan shows something in the way"
    NO_ODOMETRY = "stopped: `keep: trail` needs odometry, and there is none as new as the image"
    NO_SCAN = (
        "stopped: there is no scan as new as the image; if it has no lidar, set `lidar: false`"
    )
    SEARCHING = "no leader in view: turning to look for it"
    WAITING = "stopped: no leader in view"
    CHOOSING = "stopped: waiting for someone to stand in front of it for two seconds"
    NO_CHOICE = "stopped: nobody is chosen; stop and release it, or send a box on person/select"
    UNSURE = "stopped: it is not sure that this is the chosen person"
    BLANK = "stopped: the image is blank; the camera may be covered or in the dark"
    NOISY = "stopped: the image is mostly noise"
    FROZEN = (
        "stopped: driving does not change the image; the camera is frozen or the robot is stuck"
    )

    @property
    def blind(self) -> bool:
        return self in (FollowState.BLANK, FollowState.NOISY, FollowState.FROZEN)

    @property
    def is_fault(self) -> bool:
        """Whether a sensor has failed."""
        return self.blind or self in (FollowState.NO_ODOMETRY, FollowState.NO_SCAN)

    @property
    def standing(self) -> bool:
        """Whether a leader that drove on would leave it behind."""
        return self not in _KEEPING_UP

    @property
    def stops_at_once(self) -> bool:
        """Whether it may stop driving faster than the robot's limit of acceleration allows."""
        return self.standing or self is FollowState.TOO_CLOSE


_KEEPING_UP = {
    FollowState.FOLLOWING,
    FollowState.OUT_OF_VIEW,
    FollowState.DETOUR,
    FollowState.TOO_CLOSE,
    FollowState.REVERSED,
}


@dataclass(frozen=True)
class Decision:
    """It unpacks as speed, turn, state and leader."""

    velocity: Velocity
    state: FollowState
    leader: Detection | None = None
    """None if it is not seen, or if the policy has no detector."""
    strangers: tuple[Box, ...] = ()
    """The people in view who are known not to be the chosen one."""

    @property
    def speed(self) -> float:
        """Metres a second, forwards."""
        return self.velocity.forward

    @property
    def turn(self) -> float:
        """Radians a second, to the left."""
        return self.velocity.turn

    def __iter__(self) -> Iterator[Any]:
        return iter((self.speed, self.turn, self.state, self.leader))
