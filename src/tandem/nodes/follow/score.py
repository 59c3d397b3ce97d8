"""The score node: how well each follower keeps its place, as the tracker sees it."""

import math
from typing import Any

import numpy as np
from sensor_msgs.msg import MultiDOFJointState

from tandem.follow.task.scorecard import Scorecard
from tandem.nodes.base import OK, TandemNode
from tandem.nodes.follow.formations import track_formations
from tandem.nodes.follow.reporter import Reporter
from tandem.nodes.overhead.feeds import POSES, poses_of
from tandem.nodes.stopping.hold import Stop
from tandem.nodes.topics import sensor_qos
from tandem.scenarios.follow.parameters import ReportParameters
from tandem.scenarios.result import Result, Tracked

LEAST_SEEN = 0.5
"""With fewer of its frames scored than this, a run is not judged a success."""
LEAST_MOTION = 0.005
"""Metres. Nor is one whose leader has stayed this near its start."""


class ScoreNode(TandemNode[ReportParameters]):
    """It scores the frames that show every robot, except while /stop holds."""

    def __init__(self, **options: Any) -> None:
        super().__init__("follow_score", ReportParameters, **options)
        lineup = self.settings.lineup()
        self._score = Scorecard(lineup)
        track_formations(self, lineup)
        self._frames = 0
        self._scored = 0
        self._stop = Stop(self)
        self._start = np.zeros(2)
        self._moved = False
        self._reporter = Reporter(self, self.settings, self.settings.out, "as the tracker saw it")
        self.create_subscription(MultiDOFJointState, POSES, self._on_frame, sensor_qos(False, 50))
        self.every(1.0, self._report)

    def outcome(self) -> Result:
        """Where a simulator also judges the run, only `tracked` is left of this."""
        if not self._scored:
            return self._reporter.result
        score = {key: value for key, value in self._score.result() if value is not None}
        if score["success"] and (self._scored < LEAST_SEEN * self._frames or not self._moved):
            score["success"] = None
        tracked = Tracked(**score, frames=self._frames, scored=self._scored)
        return Result.joined([Result(**score, tracked=tracked), self._reporter.result])

    def close(self) -> None:
        if self._scored:
            self.get_logger().info(f"as tracked: {self._figures()}")

    def finish(self) -> None:
        super().finish()
        self._reporter.write(self.outcome())

    def _on_frame(self, frame: MultiDOFJointState) -> None:
        poses = poses_of(frame)
        self._frames += not self._stop.held
        if not self._stop.held and poses.keys() >= set(self.settings.robots):
            line = np.array([poses[name] for name in self.settings.robots])
            self._start = self._start if self._scored else line[0, :2]
            self._moved |= math.dist(line[0, :2], self._start) > LEAST_MOTION
            self._scored += 1
            seconds = self._reporter.seconds
            self._reporter.log.add(seconds, line, self._score.add(line, seconds))

    def _figures(self) -> dict[str, Any]:
        score = self._score.result()
        keys = "gap_error_mm", "bearing_error_deg", "lost", "contacts"
        return {key: round(getattr(score, key), 2) for key in keys}

    def _report(self) -> None:
        self._reporter.listen()
        self.report(OK, "scoring", frames=self._scored, **self._figures())
