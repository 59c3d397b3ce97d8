"""The report node, for a run with no poses: its errors are those that the followers see."""

from typing import Any

import numpy as np
from geometry_msgs.msg import PoseStamped

from tandem.follow.task.definition import mean_errors
from tandem.follow.task.scorecard import Score
from tandem.nodes.base import TandemNode
from tandem.nodes.follow.formations import track_formations
from tandem.nodes.follow.reporter import Reporter
from tandem.nodes.messages import pose_of
from tandem.nodes.topics import sensor_qos
from tandem.scenarios.follow.parameters import ReportParameters
from tandem.scenarios.result import Result


class ReportNode(TandemNode[ReportParameters]):
    """A follower is no judge of itself, so these figures stay out of the run's result."""

    def __init__(self, **options: Any) -> None:
        super().__init__("follow_report", ReportParameters, **options)
        given = self.settings
        self._lineup = given.lineup()
        how = "as the followers saw it, since nothing tracked them"
        self._reporter = Reporter(self, given, given.out, how)
        track_formations(self, self._lineup)
        self._inboxes = [
            self.create_inbox(PoseStamped, f"/{name}/leader_pose", sensor_qos(False, 100))
            for name in given.robots[1:]
        ]
        self.every(0.25, self._listen)

    def finish(self) -> None:
        self._listen()
        scores = {}
        for follower, name in enumerate(self.settings.robots[1:]):
            if len(errors := self._reporter.log.errors(follower)[1]):
                lost = self._lineup.formations[follower].lost(errors)
                times_lost = int((np.diff(lost, prepend=0) > 0).sum())
                figures = mean_errors(errors)
                figures["lost"] = 0 if self._lineup.on_trail[follower] else times_lost
                said = self._reporter.followers_say.get(name, {})
                figures |= {key: float(said[key]) for key in said if key in Score.model_fields}
                scores[name] = Score.model_validate(figures)
        self._reporter.write(Result(followers=scores))

    def outcome(self) -> Result:
        return self._reporter.result

    def _listen(self) -> None:
        self._reporter.listen()
        for follower, inbox in enumerate(self._inboxes):
            formation = self._lineup.formations[follower]
            for data, info in inbox.take():
                errors = formation.errors(pose_of(inbox.read(data).pose), np.zeros(3))
                self._reporter.log.add_errors(self._reporter.seconds_at(info), follower, errors)
