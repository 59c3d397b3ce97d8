"""The part of a node that keeps a follow run's log, and writes its report."""

import time
from pathlib import Path

from diagnostic_msgs.msg import DiagnosticArray
from rclpy.qos import QoSProfile

from tandem.errors import TandemError
from tandem.follow.evaluation.run_report import RunLog, write_run_report
from tandem.follow.task.team import Team
from tandem.nodes.base import OK, TandemNode
from tandem.nodes.messages import SECOND
from tandem.scenarios.result import Result
from tandem.util import files

FAILURE = "failure"
"""A value of a node's status: why the run is no success, if it ends now."""
_VERDICTS = {True: "success", False: "no success", None: "not judged"}


class Reporter:
    """Without a folder `out`, it writes nothing. `how` says who measures."""

    def __init__(self, node: TandemNode, team: Team, out: str | None, how: str) -> None:
        self._node = node
        self._out = out
        self._how = how
        self.log = RunLog(team)
        self.result = Result()
        self._began = time.time_ns()
        self.followers_say: dict[str, dict[str, str]] = {}
        """The latest values in the status of each one's policy node."""
        self._said: dict[str, str] = {}
        qos = QoSProfile(depth=200)
        self._states = node.create_inbox(DiagnosticArray, "/diagnostics", qos) if out else None

    @property
    def seconds(self) -> float:
        """Real ones, since the start."""
        return self.seconds_at({"received_timestamp": 0})

    def seconds_at(self, info: dict[str, int]) -> float:
        return ((info["received_timestamp"] or time.time_ns()) - self._began) / SECOND

    def listen(self, seconds: float | None = None) -> None:
        """Note what nodes have said since the last call: at `seconds`, or when they said it."""
        if not self._states:
            return
        for data, info in self._states.take():
            for status in self._states.read(data).status:
                if status.name.endswith("/follow_policy"):
                    values = {value.key: value.value for value in status.values}
                    self.followers_say.setdefault(status.hardware_id, {}).update(
                        {FAILURE: ""} | values
                    )
                said = "" if status.level == OK else status.message
                if said != self._said.get(status.name, ""):
                    self._said[status.name] = said
                    when = self.seconds_at(info) if seconds is None else seconds
                    self.log.add_event(when, status.name, status.message)

    def write(self, result: Result) -> None:
        if not (self._out and (result.followers or self.log.events)):  # or it never began
            return
        path = Path(self._out) / f"follow-{files.moment()}.html"
        failures = (own[FAILURE] for own in self.followers_say.values())
        if failure := next(filter(None, failures), None):
            result = Result.joined([Result(success=False, reason=failure), result])
        verdict = ", as ".join(filter(None, [_VERDICTS[result.success], result.reason]))
        try:
            write_run_report(path, self.log, verdict, self._how, result.followers, result.contacts)
        except TandemError as error:  # the run's result matters more than its picture
            self._node.get_logger().error(str(error))
        else:
            self.result = Result(report=path)
            self._node.get_logger().info(f"report: {path}")
