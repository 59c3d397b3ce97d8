"""One follower's decisions: frame, detection, where to be, the DQN, safety rules, command."""

import cmath
import math
from collections.abc import Sequence

import numpy as np

from tandem.errors import TandemError
from tandem.follow.control.camera_faults import CameraWatch
from tandem.follow.control.formation import FormationAdapter
from tandem.follow.control.history import CommandHistory
from tandem.follow.control.learned import DetectorAndDqn, LearnedControl
from tandem.follow.control.safety import (
    LeaderSearch,
    ReverseLimit,
    edge_margin,
    faces_wall,
    is_hard_to_see,
    nearest_gap,
)
from tandem.follow.control.sensors import Sensors
from tandem.follow.control.smoothing import REST_SPEED, Smoother
from tandem.follow.control.states import Decision, FollowState
from tandem.follow.control.tracking import JUST_SEEN, LeaderTracker
from tandem.follow.control.trail.adapter import TrailAdapter
from tandem.follow.perception.detector import Detection
from tandem.follow.task.definition import Keep, Task
from tandem.robots.motion import STILL, Velocity
from tandem.safety.guard import MotionGuard

ONLY_IN_LINE = "a follower on the trail stays straight behind; for an angle, use `keep: place`"
NOTABLE_SPEED = 0.2
"""The share of its top speed from which a command that the guard refuses is worth a warning."""
UNSEEN_SPEEDS = 0.6, 0.8
"""A leader out of view is taken to drive at between these shares of the follower's top speed."""


class ControlLoop:
    SEARCH_RATE = 0.6
    """rad/s, at which it turns to look for its leader."""

    def __init__(
        self,
        task: Task,
        learned: LearnedControl,
        trained_goal: complex,
        keep: Keep = "place",
        tracker: LeaderTracker | None = None,
    ) -> None:
        """`trained_goal` is where `learned` has learned to keep its leader."""
        if keep == "trail" and task.formation.angle_deg:
            raise TandemError(ONLY_IN_LINE)
        self.sensors = Sensors(task.robot)
        """Give it the robot's odometry and scans as they come."""
        self.switching = False
        """Whether it has been told to take another leader, and has not yet seen one."""
        self._task = task
        self._learned = learned
        self._history = CommandHistory(task)
        self._formation = FormationAdapter(task, trained_goal, self._history)
        self._trail = TrailAdapter(task, trained_goal, self._history) if keep == "trail" else None
        self._smoother = Smoother(task, trained_goal, on_trail=keep == "trail")
        self._tracker = tracker or LeaderTracker(task, on_trail=keep == "trail")
        self.camera_watch = CameraWatch(task)
        self._reversing = ReverseLimit(task)
        self._guard = MotionGuard(task.robot, needs_scans=False)
        self._search: LeaderSearch | None = None
        self._stamp: int | None = None
        self._clock = 0.0
        """Seconds since the start. Unlike the stamps, it never runs backwards."""
        self._scan: np.ndarray | None = None
        """Its points as complex numbers, while it is fresh."""
        self._reset = True
        """Whether earlier frames say nothing about the next one."""
        self._may_go_on = False
        """Whether it would drive on along the trail if its leader went out of view now."""
        self._leaving_view = False
        """Whether the last sound frame showed its leader at the image's edge, or not at all."""
        self._leader_speed = 0.0
        self._last_bearing = 0.0

    @property
    def goal(self) -> complex:
        """Where it is keeping its leader now."""
        return self._formation.goal

    @property
    def trail_offset(self) -> float | None:
        """Metres to the left of its trail, by its own odometry."""
        return self._trail.offset if self._trail else None

    @property
    def clearance(self) -> float:
        """Metres from its rim to the nearest thing in its scan."""
        if self._scan is None:
            return math.inf
        return float(np.abs(self._scan).min(initial=math.inf)) - self._task.robot.outer_radius

    def move_to(self, goal: complex, switch: bool = False) -> None:
        """Move over until the leader is at `goal`. With `switch`, the leader becomes the other
        robot in view that is nearest to that, as soon as there is one."""
        self._formation.final_goal = goal
        self.switching = switch

    def step(self, frames: Sequence[np.ndarray], stamp: int, held: bool = False) -> Decision:
        """Answer the last four `frames`, of which the newest was taken at `stamp` nanoseconds.

        While `held`, the robot will not carry the command out.
        """
        if held:
            self.camera_watch.reset()
        acting = self._history.acting
        seconds, elapsed = self._predict(stamp)
        sensor_fault = self._read_sensors(stamp / 1e9, elapsed)
        last = self._tracker.leader
        fault = self.camera_watch.fault(
            frames[-1], acting, seconds, abs(last.place) if last else None
        )
        leader = None if fault else self._find_leader(frames)
        if fault and not self._expects_bare_wall():
            decision = Decision(STILL, fault)
            self._may_go_on = False
            self._reset = True
        elif sensor_fault:
            decision = Decision(STILL, sensor_fault, leader)
            self._reset = True
        elif leader:
            decision = self._follow(leader, 0.0 if held else seconds)
        else:
            decision = self._without_leader(acting, 0.0 if held else seconds)
        if not held:
            decision = self._guarded(decision)
        command = STILL if held else decision.velocity
        self._guard.velocity = command
        self._history.add(command, (self._trail or self._formation).to_action(command))
        return decision

    def _predict(self, stamp: int) -> tuple[float, float]:
        """Allow for the motion since the last frame.

        Returns the seconds that it lasted, and those that have passed. Without frames, the robot
        soon stands.
        """
        task = self._task
        elapsed = task.period if self._stamp is None else abs(stamp - self._stamp) / 1e9
        unbroken = task.continues(self._stamp, stamp)
        self._stamp = stamp
        self._clock += elapsed
        seconds = elapsed if unbroken else task.period
        acting = self._history.acting
        self._tracker.predict(acting, seconds, elapsed)
        self._reversing.move(acting.forward * seconds, seconds)
        self._formation.predict(seconds)
        self._smoother.predict(*self._history.action_in_frame, seconds)
        if not unbroken:
            self._history.clear()
            self._formation.reset()
            self._guard.velocity = STILL
            self._reset = True
        return seconds, elapsed

    def _read_sensors(self, now: float, elapsed: float) -> FollowState | None:
        """Returns the state to stand in, if one that it needs is silent."""
        self._scan = self.sensors.scan_at(now)
        if self._trail:
            if not (pose := self.sensors.pose_at(now)):
                return FollowState.NO_ODOMETRY
            if not self._tracker.leader:
                self._trail.forget()
            self._may_go_on &= self._trail.locate(pose, min(elapsed, self._task.frame_timeout))
        needs_scan = self.sensors.ever_scanned or (self._trail and self._task.robot.lidar)
        return FollowState.NO_SCAN if needs_scan and self._scan is None else None

    def _expects_bare_wall(self) -> bool:
        """Going round a corner, a working camera may show nothing but a plain wall."""
        going_on = self._may_go_on and self._leaving_view
        return going_on and self._scan is not None and faces_wall(self._task, self._scan)

    def _find_leader(self, frames: Sequence[np.ndarray]) -> Detection | None:
        tracker = self._tracker
        formation = self._formation
        detections = self._learned.detect(frames, self._history.actions(), tracker.expected)
        leader = tracker.choose(detections, formation.goal)
        if self.switching and (other := tracker.switch(detections, formation.final_goal)):
            formation.goal = complex(other.gap) if self._trail else other.place
            formation.reset()
            if self._trail:
                self._trail.forget()
            self.switching = False
            self._reset = True
            return other
        return leader

    def _follow(self, leader: Detection, seconds: float) -> Decision:
        self._search = None
        self._last_bearing = leader.bearing
        self._leaving_view = edge_margin(self._task, leader.place) < 1
        self._formation.move_goal()
        if self._trail:
            velocity, state = self._follow_trail(self._trail, leader, seconds)
            # Where the scan shows what hides the leader, the scan says whether there is a way past.
            obstructed = self._tracker.obstructed and not self._may_go_on
        else:
            velocity = self._act(self._formation, self._formation.as_trained(leader))
            state = FollowState.FOLLOWING
            obstructed = self._tracker.obstructed
        velocity = velocity.scaled(self.camera_watch.speed_share)
        if velocity.forward < 0 and self._reversing.reached:
            velocity = Velocity(turn=velocity.turn)
            state = FollowState.REVERSED
        elif leader.gap < nearest_gap(self._task):
            if (complex(velocity.forward, velocity.left) / leader.place).real >= 0:
                velocity = Velocity(turn=velocity.turn)
            state = FollowState.TOO_CLOSE
        elif obstructed:
            velocity = STILL
            state = FollowState.BLOCKED
        return Decision(velocity, state, leader if self._learned.has_detector else None)

    def _follow_trail(
        self, trail: TrailAdapter, leader: Detection, seconds: float
    ) -> tuple[Velocity, FollowState]:
        if trail.see(leader):
            self._leader_speed = self._smoother.leader_speed
        else:
            trail.assume_travel(self._leader_speed * seconds)
        moving = self._leader_speed > 2 * REST_SPEED * abs(self.goal)
        self._may_go_on = self._scan is not None and (
            is_hard_to_see(self._task, leader.place, self._scan)
            or (moving and not self._tracker.obstructed)
        )
        return self._drive_trail(trail, FollowState.FOLLOWING)

    def _drive_trail(self, trail: TrailAdapter, state: FollowState) -> tuple[Velocity, FollowState]:
        if not trail.plan(abs(self.goal), self._smoother.leader_speed, self._to_steer_round()):
            self._reset = True
            return STILL, FollowState.NO_ROOM
        velocity = self._act(trail, trail.as_trained())
        return velocity, FollowState.DETOUR if trail.on_detour else state

    def _to_steer_round(self) -> np.ndarray | None:
        """The points for which it leaves the trail. It brakes for all of the scan."""
        return self._scan

    def _act(self, adapter: FormationAdapter | TrailAdapter, place: complex) -> Velocity:
        """The DQN's command for a leader at `place`, in the formation that it was trained for."""
        reset = self._reset
        self._reset = False
        if not isinstance(self._learned, DetectorAndDqn):  # the paper's network is left as it is
            action = self._learned.act(Detection(place, 1.0), self._history.actions(), reset)
            return adapter.to_command(*action.tolist())
        smoother = self._smoother
        if reset:
            smoother.reset()
        shown = Detection(smoother.update(place), 1.0, smoother.shown_std)
        # The DQN has learned that leaders seldom keep their speed, so it would lag behind one that
        # does. It therefore works relative to the leader's motion, as if behind one at rest.
        steady = smoother.steady_action
        actions = smoother.gains * self._history.actions(relative_to=steady)
        action = steady + smoother.without_overshoot(self._learned.act(shown, actions, reset))
        if smoother.rests(self._history.last):
            return STILL
        return adapter.to_command(*action.tolist())

    def _without_leader(self, acting: Velocity, seconds: float) -> Decision:
        last = self._tracker.leader
        trail = self._trail if self._may_go_on and self._scan is not None else None
        self._leaving_view = True
        if self._trail:
            self._trail.miss()
        if last and trail and not trail.arrived:
            speed = self._leader_speed
            if last.unseen > JUST_SEEN:
                speed = float(np.clip(speed, *np.multiply(UNSEEN_SPEEDS, self._task.max_speed)))
            trail.assume_travel(speed * seconds)
            return Decision(*self._drive_trail(trail, FollowState.OUT_OF_VIEW))
        self._learned.act(None, self._history.actions(), self._reset)
        if not last:
            return Decision(STILL, FollowState.WAITING)
        self._reset |= last.unseen > JUST_SEEN
        if not trail and self._tracker.obstructed:
            return Decision(STILL, FollowState.BLOCKED)
        if not self._search:
            bearing_error = self._last_bearing if trail else cmath.phase(last.place / self.goal)
            self._search = LeaderSearch(self._task, self.SEARCH_RATE, bearing_error, bool(trail))
        if not trail and abs(last.place) < nearest_gap(self._task):  # too near to be recognised
            return Decision(STILL, FollowState.TOO_CLOSE)
        rate = self._search.turn_rate(acting.turn * seconds, seconds)
        return Decision(Velocity(turn=rate), FollowState.SEARCHING if rate else FollowState.WAITING)

    def _guarded(self, decision: Decision) -> Decision:
        """Within the robot's limits of acceleration and reversing, and clear of its scan."""
        guard = self._guard
        wanted = decision.velocity
        if self._scan is not None:
            guard.scan(np.column_stack([self._scan.real, self._scan.imag]), self._clock)
        if decision.state.stops_at_once and not (wanted.forward or wanted.left):
            guard.velocity = Velocity(turn=guard.velocity.turn)
        guard.command(wanted, self._clock)
        velocity = guard.update(self._clock)
        state = decision.state
        if guard.obstruction and abs(wanted.forward) > NOTABLE_SPEED * self._task.max_speed:
            state = FollowState.OBSTACLE if wanted.forward > 0 else FollowState.REVERSED
        return Decision(velocity, state, decision.leader)
