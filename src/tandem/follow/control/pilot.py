"""One follower's decisions: frame, sight, control, safety rules, command."""

import cmath
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from tandem.follow.control.brain import Brain
from tandem.follow.control.safety import CameraWatch, ReverseLimit, Search, State, nearest_gap
from tandem.follow.control.steering import Steering
from tandem.follow.control.tracking import Tracker
from tandem.follow.perception.detector import Detection
from tandem.follow.task.definition import Task
from tandem.robots.motion import STILL, Velocity

BLOCKED_ABOVE = 0.7
"""Of the probability that something stands in front of the leader, averaged over a few frames."""


@dataclass(frozen=True)
class Decision:
    """It unpacks as speed, turn, state and leader."""

    velocity: Velocity
    state: State
    leader: Detection | None = None
    """None if it is not seen, or if the policy has no sight."""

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


class Pilot:
    def __init__(self, task: Task, brain: Brain, practised: complex) -> None:
        """`practised` is where `brain` has learned to keep its leader."""
        self._task, self._brain = task, brain
        self._nearest = nearest_gap(task)
        self._steering, self._tracker = Steering(task, practised), Tracker(task)
        self._camera, self._reversing = CameraWatch(), ReverseLimit(task)
        self._search: Search | None = None
        self._stamp: int | None = None
        self._blocked, self._blind, self.seeking = 0.0, False, False

    @property
    def goal(self) -> complex:
        """Where it is keeping its leader now."""
        return self._steering.goal

    def keep(self, goal: complex, another: bool = False) -> None:
        """Move over until the leader is at `goal`. With `another`, the leader becomes the other
        robot in view that is nearest to that, as soon as there is one."""
        self._steering.wanted, self.seeking = goal, another

    def __call__(self, stack: np.ndarray, stamp: int, held: bool = False) -> Decision:
        """Answer uint8 frames (4, H, W), of which the last was taken at `stamp` nanoseconds.

        While `held`, the robot will not carry the command out.
        """
        steering, acted = self._steering, self._steering.acting
        seconds, afresh = self._since_last(stamp)
        distance, turn = (
            np.hypot(*acted[:2]) * np.sign(acted.forward or 1) * seconds,
            acted.turn * seconds,
        )
        if fault := self._camera.fault(stack[-1], distance, turn, seconds):
            decision = Decision(STILL, fault)
        else:
            sent = steering.sent
            sightings = self._brain.see(stack, sent, self._tracker.expected)
            leader = shown = self._tracker.choose(sightings, steering.goal)
            if self.seeking and (other := self._tracker.switch(sightings, steering.wanted)):
                steering.restart(other.place)
                leader, self.seeking, self._blocked, afresh = other, False, 0.0, True
            if leader:
                shown = leader._replace(place=steering.as_practised(leader.place, leader.gap_std))
            action = self._brain.steer(shown, sent, afresh or self._blind)
            if leader:
                decision = self._follow(leader, steering.velocity(*action.tolist()))
            else:
                decision = self._look_for_leader(turn, 0.0 if held else seconds)
        self._blind = decision.state.blind
        steering.told(STILL if held else decision.velocity)
        return decision

    def _since_last(self, stamp: int) -> tuple[float, bool]:
        """For how long the robot has been carrying out a command, and whether the stream broke."""
        task, earlier, self._stamp = self._task, self._stamp, stamp
        afresh = not task.continues(earlier, stamp)
        passed = task.period if earlier is None else abs(stamp - earlier) / 1e9
        seconds, acted = task.period if afresh else passed, self._steering.acting
        self._tracker.move(acted, seconds, passed)
        self._reversing.move(acted.forward * seconds, seconds)
        self._steering.passed(seconds, afresh)
        return seconds, afresh

    def _follow(self, leader: Detection, velocity: Velocity) -> Decision:
        self._search, state = None, State.FOLLOWING
        self._blocked += (1 if self._blocked == 0 else 0.5) * (leader.occlusion - self._blocked)
        if velocity.forward < 0 and self._reversing.reached:
            velocity, state = Velocity(turn=velocity.turn), State.REVERSED
        elif leader.gap < self._nearest:
            nearing = (complex(*velocity[:2]) * leader.place.conjugate()).real > 0
            velocity, state = Velocity(turn=velocity.turn) if nearing else velocity, State.TOO_CLOSE
        elif self._obstructed:
            velocity, state = STILL, State.BLOCKED
        return Decision(velocity, state, leader if self._brain.sighted else None)

    @property
    def _obstructed(self) -> bool:
        return self._blocked > BLOCKED_ABOVE or self._tracker.stranger_between

    def _look_for_leader(self, turn: float, seconds: float) -> Decision:
        if not (last := self._tracker.leader):
            self._blocked = 0.0
            return Decision(STILL, State.WAITING)
        if self._obstructed:
            return Decision(STILL, State.BLOCKED)
        if not self._search:
            self._search = Search(self._task, cmath.phase(last.place / self.goal))
        if abs(last.place) < self._nearest:  # so near that it fills the view, and is not made out
            return Decision(STILL, State.TOO_CLOSE)
        rate = self._search.turn_rate(turn, seconds)
        return Decision(Velocity(turn=rate), State.SEARCHING if rate else State.WAITING)
