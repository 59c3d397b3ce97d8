"""The trainer node: learns from camera/stack and the two robots' poses, whoever publishes them."""

import contextlib
import dataclasses
import functools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from geometry_msgs.msg import PoseStamped
from std_srvs.srv import Trigger

from tandem.errors import TandemError
from tandem.follow.control.camera_faults import CameraWatch
from tandem.follow.control.dqn import READING, reading_of
from tandem.follow.control.safety import nearest_gap
from tandem.follow.control.tracking import LIKELY
from tandem.follow.perception.detector import Detector
from tandem.follow.perception.sight_detector import SightDetector
from tandem.follow.task.definition import Observation
from tandem.follow.training.request import recipe_for_topics
from tandem.follow.training.run_folder import RunFolder
from tandem.nodes.base import ERROR, OK, WARN, Silence, TandemNode
from tandem.nodes.commands import Commander
from tandem.nodes.follow.inputs.camera import StackFrames
from tandem.nodes.follow.inputs.frame_timing import FrameTiming
from tandem.nodes.follow.inputs.pairing import Pairing
from tandem.nodes.messages import SECOND, pose_of, stamp_of
from tandem.nodes.topics import sensor_qos
from tandem.robots.motion import STILL, Velocity, relative
from tandem.scenarios.follow.parameters import TrainerParameters
from tandem.scenarios.result import Result

RESET_TIMEOUT = 20.0
RESTORED_FOR = 1.5
"""Seconds in formation before real robots go on, so that the hand that put one back is gone."""


class TrainerNode(TandemNode[TrainerParameters]):
    def __init__(self, **options: Any) -> None:
        super().__init__("follow_trainer", TrainerParameters, **options)
        given = self.settings
        self._folder = RunFolder(Path(given.out))
        self._cleanup = contextlib.ExitStack()
        begun = self._folder.stored()
        self._recipe = recipe = recipe_for_topics(given.settings, given.mode, "settings", begun)
        self._task = recipe.task
        self._lockstep = lockstep = recipe.source == "lockstep"
        command = f"the trainer node, with the settings in {self._folder.settings}"
        # Only now, since the recipe says what to install if PyTorch is missing.
        from tandem.follow.training import training

        self._run = self._cleanup.enter_context(training.opened(self._folder, recipe, command))
        self._outcome = functools.partial(training.outcome, self._folder, recipe)
        self._commander = Commander(self, self.settings.twist)
        if self._run is None:
            self.done = True
            return
        self._pairing = Pairing()
        self._command = STILL
        self._camera = CameraWatch(self._task)
        self._eye = self._run.sight and SightDetector(self._task, self._run.sight)
        self._reading = np.zeros(READING)
        self._stamp: int | None = None
        self._lost: Silence | None = None
        self._paired = Silence(self._task.frame_timeout)
        frames = StackFrames(self, self._task, lockstep, self._on_frames)
        self._timing = FrameTiming(
            self, self._task, self._commander, lockstep, lambda: frames.missing
        )
        self._pose_topics = [
            self.create_subscription(
                PoseStamped, topic, functools.partial(self._on_pose, robot), sensor_qos(lockstep, 5)
            ).topic_name
            for robot, topic in enumerate((f"/{self.settings.leader.strip('/')}/pose", "pose"))
        ]
        self._reset = self.create_client(Trigger, "/reset")
        self._reset_asked = False
        self._out_of_place = Silence(RESTORED_FOR)
        if not lockstep:
            self.every(0.05, self._watch)

    def outcome(self) -> Result:
        result = self._outcome(self._run)
        return Result(**result, success=result["policy"] is not None)

    def close(self) -> None:
        self._commander.stop()
        with self._cleanup:
            if self._run:
                if self._run.complete:
                    self._run.finish()
                elif self._run.learner.steps:
                    self._run.checkpoint()
        if self._folder.policy.exists():
            self.get_logger().info(f"policy: {self._folder.policy}, report: {self._folder.report}")

    def _on_frames(self, frames: Sequence[np.ndarray], stamp: int) -> None:
        if self._timing.admits(stamp):
            self._pairing.add_frame(frames[-1], stamp)
            self._step()

    def _on_pose(self, robot: int, pose: PoseStamped) -> None:
        self._pairing.add_pose(robot, pose_of(pose.pose), stamp_of(pose.header))
        self._step()

    def _step(self) -> None:
        if self.done or not self._run or not (paired := self._pairing.take()):
            return
        frame, poses, stamp = paired
        self._paired.heard()
        if stamp == self._stamp:  # shown again, since the answer did not get through
            self._commander.send(self._command, stamp)
            return
        errors = self._task.formation.errors(*poses)
        lost = bool(self._task.formation.lost(errors))
        restored = not lost
        if self.settings.by_hand:
            if self._task.formation.lost(2 * errors):
                self._out_of_place.heard()
            restored = self._out_of_place.seconds > RESTORED_FOR
        if self._commander.held or (self._lost and not restored):
            self._wait(stamp)
            return
        # In lockstep nothing can fail, and the paper's learner is left to its own ways.
        period = self._task.period
        if not self._lockstep and (fault := self._camera.fault(frame, self._command, period)):
            self._stamp = None
            self._command = STILL
            self._commander.send(STILL, stamp)
            self.report(ERROR, fault.value, standing=True)
            return
        # After a missed frame, this one did not come from the last command alone.
        first = self._stamp is None or not 0 < stamp - self._stamp < 1.5 * period * SECOND
        visible = self._task.in_view(errors[None])
        seen = Observation(frame[None], poses[None], errors[None], visible, np.array([first]))
        learner = self._run.learner
        learner.remember(self._sighted(self._eye, seen) if self._eye else seen)
        if self._lockstep:
            learner.learn()
        speed, turn = self._task.actions[learner.act()[0]]
        gap = self._task.formation.gap + errors[0]
        if self.settings.by_hand and speed > 0 and gap < nearest_gap(self._task):
            speed, turn = self._task.actions[learner.stand()[0]]
        self._command = Velocity(speed, 0.0, turn)
        self._stamp = stamp
        self._lost = None
        if lost:
            self._lost = Silence(RESET_TIMEOUT)
            self._reset_asked = False
            self._wait(stamp)
        else:
            self._commander.send(self._command, stamp)
            self.report(OK, "learning", step=learner.steps)
        if not self._lockstep:
            learner.learn(wait=False)
        self._run.record()
        if self._run.checkpoint_due:
            self._run.checkpoint()
        self.done = self._run.complete

    def _sighted(self, eye: Detector, seen: Observation) -> Observation:
        """With what sight makes of the frame. The true poses only say which robot leads."""
        truth = complex(*relative(seen.poses[0, 1], seen.poses[0, 0])[:2])
        near = (
            s
            for s in eye.detect(seen.frames[0], truth)
            if abs(s.place - truth) < self._task.leader_robot.outer_radius
        )
        leader = next((one for one in near if one.confidence >= LIKELY), None)
        self._reading = reading_of(self._task, leader, self._reading)
        visible = np.array([leader is not None])
        return dataclasses.replace(seen, frames=self._reading[None], visible=visible)

    def _wait(self, stamp: int) -> None:
        """Stand still, and learn nothing, until released or put back."""
        self._stamp = None
        self._command = STILL
        if not self._lost:
            self.report(WARN, "waiting: held by /stop", standing=True)
        elif self.settings.by_hand:
            gap = self._task.formation.gap
            self.report(
                WARN, f"waiting: put the follower back, {gap:g} m from the leader", standing=True
            )
        elif not self._reset_asked and self._reset.service_is_ready():
            self._reset.call_async(Trigger.Request())
            self._reset_asked = True
            if self._lockstep:
                return  # the reset is this step's answer
        elif self._lost.seconds > RESET_TIMEOUT:
            raise TandemError(
                f"the follower is lost, and {self._reset.srv_name} has not put it back within "
                f"{RESET_TIMEOUT:g} s; the simulator must offer that service (std_srvs/Trigger)"
            )
        self._commander.send(STILL, stamp)

    def _watch(self) -> None:
        if self._pairing.frame_waiting and self._paired.too_long:
            self._out_of_place.heard()
            self._commander.stop()
            self.report(
                ERROR,
                f"stopped: no poses for the frames on {', '.join(self._pose_topics)}",
                standing=True,
            )
