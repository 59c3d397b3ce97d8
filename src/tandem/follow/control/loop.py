"""One follower's decisions: frame, detection, tracking, the DQN, safety rules, command."""

import cmath
import math
from collections.abc import Sequence

import numpy as np

from tandem.follow.control.camera_faults import CameraWatch
from tandem.follow.control.formation import FormationAdapter
from tandem.follow.control.history import CommandHistory
from tandem.follow.control.learned import LearnedControl
from tandem.follow.control.safety import LeaderSearch, ReverseLimit, nearest_gap
from tandem.follow.control.states import Decision, FollowState
from tandem.follow.control.tracking import LeaderTracker
from tandem.follow.perception.detector import Detection
from tandem.follow.task.definition import Task
from tandem.robots.motion import STILL, Velocity


class ControlLoop:
    def __init__(self, task: Task, learned: LearnedControl, trained_goal: complex) -> None:
        """`trained_goal` is where `learned` has learned to keep its leader."""
        self._task = task
        self._learned = learned
        self._history = CommandHistory(task)
        self._formation = FormationAdapter(task, trained_goal, self._history)
        self._tracker = LeaderTracker(task)
        self._camera = CameraWatch(task)
        self._reversing = ReverseLimit(task)
        self._search: LeaderSearch | None = None
        self._stamp: int | None = None
        self._reset = True
        """Whether earlier frames say nothing about the next one."""
        self.switching = False
        """Whether it has been told to take another leader, and has not yet seen one."""

    @property
    def goal(self) -> complex:
        """Where it is keeping its leader now."""
        return self._formation.goal

    def move_to(self, goal: complex, switch: bool = False) -> None:
        """Move over until the leader is at `goal`. With `switch`, the leader becomes the other
        robot in view that is nearest to that, as soon as there is one."""
        self._formation.final_goal = goal
        self.switching = switch

    def step(self, frames: Sequence[np.ndarray], stamp: int, held: bool = False) -> Decision:
        """Answer the last four `frames`, of which the newest was taken at `stamp` nanoseconds.

        While `held`, the robot will not carry the command out.
        """
        acting = self._history.acting
        seconds = self._predict(stamp)
        last_seen = self._tracker.leader
        if fault := self._camera.fault(
            frames[-1], acting, seconds, abs(last_seen.place) if last_seen else None
        ):
            decision = Decision(STILL, fault)
            self._reset = True
        elif leader := self._find_leader(frames):
            decision = self._follow(leader)
        else:
            self._act(None)
            decision = self._look_for_leader(acting.turn * seconds, 0.0 if held else seconds)
        command = STILL if held else decision.velocity
        self._history.add(command, self._formation.to_action(command))
        return decision

    def _predict(self, stamp: int) -> float:
        """Allow for the motion since the last frame. Returns the seconds that it lasted."""
        task = self._task
        elapsed = task.period if self._stamp is None else abs(stamp - self._stamp) / 1e9
        unbroken = task.continues(self._stamp, stamp)
        self._stamp = stamp
        seconds = elapsed if unbroken else task.period  # without frames, the robot soon stood
        acting = self._history.acting
        self._tracker.predict(acting, seconds, elapsed)
        self._reversing.move(acting.forward * seconds, seconds)
        self._formation.predict(seconds)
        if not unbroken:
            self._history.clear()
            self._formation.reset()
            self._reset = True
        return seconds

    def _find_leader(self, frames: Sequence[np.ndarray]) -> Detection | None:
        tracker = self._tracker
        formation = self._formation
        detections = self._learned.detect(frames, self._history.actions, tracker.expected)
        leader = tracker.choose(detections, formation.goal)
        if self.switching and (other := tracker.switch(detections, formation.final_goal)):
            formation.goal = other.place
            formation.reset()
            self.switching = False
            self._reset = True
            return other
        return leader

    def _act(self, leader: Detection | None) -> Velocity:
        """The DQN's command. It is also told of the frames that show no leader."""
        if leader:
            leader = leader._replace(place=self._formation.as_trained(leader))
        action = self._learned.act(leader, self._history.actions, self._reset)
        self._reset = False
        if not leader:
            return STILL
        return self._formation.to_command(*(self._camera.speed_share * action).tolist())

    def _follow(self, leader: Detection) -> Decision:
        self._search = None
        velocity = self._act(leader)
        state = FollowState.FOLLOWING
        if velocity.forward < 0 and self._reversing.reached:
            velocity = Velocity(turn=velocity.turn)
            state = FollowState.REVERSED
        elif leader.gap < nearest_gap(self._task):
            if velocity.forward * math.cos(leader.bearing) > -velocity.left * math.sin(
                leader.bearing
            ):
                velocity = Velocity(turn=velocity.turn)
            state = FollowState.TOO_CLOSE
        elif self._tracker.obstructed:
            velocity = STILL
            state = FollowState.BLOCKED
        return Decision(velocity, state, leader if self._learned.has_detector else None)

    def _look_for_leader(self, turn: float, seconds: float) -> Decision:
        if not (last := self._tracker.leader):
            return Decision(STILL, FollowState.WAITING)
        if self._tracker.obstructed:
            return Decision(STILL, FollowState.BLOCKED)
        if not self._search:
            self._search = LeaderSearch(self._task, cmath.phase(last.place / self.goal))
        if abs(last.place) < nearest_gap(self._task):  # it fills the view, and is not recognised
            return Decision(STILL, FollowState.TOO_CLOSE)
        rate = self._search.turn_rate(turn, seconds)
        return Decision(Velocity(turn=rate), FollowState.SEARCHING if rate else FollowState.WAITING)
