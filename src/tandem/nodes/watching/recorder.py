"""The recorder node: every topic of the run, in an MCAP bag."""

import hashlib
import json
import time
from importlib.metadata import version
from pathlib import Path
from typing import Any

from pydantic import Field
from std_msgs.msg import String

from tandem.bags.recording import MB, Recording
from tandem.bags.topics import IMAGES, VELOCITIES, Message, Topic
from tandem.bags.writer import BagWriter
from tandem.errors import TandemError
from tandem.follow import policy_file
from tandem.nodes.base import OK, WARN, TandemNode
from tandem.nodes.executables import NODES, ONLOOKERS
from tandem.nodes.topics import LATCHED, RECORDING
from tandem.nodes.watching.listener import Listener
from tandem.scenarios.result import Result
from tandem.settings import Settings
from tandem.util import files
from tandem.view.description import METADATA, Description

PERIOD = 0.25
"""Seconds between batches. A kill loses the last one or two."""
FINAL_WAIT = 3.0
"""Seconds to wait for the last messages of nodes in other processes."""


class PolicyIdentity(Settings):
    robot: str
    file: str | None = None
    sha256: str | None = None
    """Of the file, or else of the graph that was solved for this run."""


class RecorderParameters(Settings):
    out: str = "runs/bags"
    """A new .mcap file, or a folder in which to make one."""
    run: Description = Description()
    """What `tandem view` needs besides the topics."""
    scenario: str = "{}"
    """In JSON, to be stored."""
    policies: tuple[PolicyIdentity, ...] = ()
    """Whose identities to store."""
    limit_mb: float = Field(0.0, ge=0)
    """The greatest size; 0 is no limit."""
    camera_mb_per_second: float = Field(0.0, ge=0)
    """To which each camera's images are thinned; 0 keeps them all."""
    images: bool = True
    """If not, it subscribes to no image at all."""
    needed: bool = True
    """If not, a file that cannot be made is only logged."""
    nodes: int = Field(0, ge=0)
    """How many there are in other processes, for whose first and last messages it waits."""


class RecorderNode(TandemNode[RecorderParameters]):
    def __init__(self, **options: Any) -> None:
        super().__init__("recorder", RecorderParameters, **options)
        given = self.settings
        self._recording: Recording | None = None
        try:
            bag = BagWriter(self._path(), {METADATA: self._metadata()})
        except TandemError as error:
            if given.needed:
                raise
            self._fault = f"{error}; the run is not recorded"
            self.report(WARN, self._fault)
            return
        simulated = given.run.simulated
        self._recording = Recording(bag, given.limit_mb, given.camera_mb_per_second, simulated)
        self._listener = Listener(self, simulated, self._depth)
        self._announced = False
        self._commanded: set[Topic] = set()
        self.get_logger().info(f"recording to {bag.path}")
        self._record()
        self.every(PERIOD, self._record)

    def finish(self) -> None:
        if not self._recording:
            return
        deadline = time.monotonic() + FINAL_WAIT
        while self.settings.nodes and self._count_other_nodes() and time.monotonic() < deadline:
            time.sleep(0.05)
        self._recording.add(self._listener.take())
        self._recording.close()
        self._report_status(self._recording)

    def outcome(self) -> Result:
        if not self._recording:
            return Result(recording_fault=self._fault)
        path = self._recording.bag.path
        if fault := self._recording.fault:
            return Result(recording=path, recording_fault=fault)
        return Result(recording=path)

    def _path(self) -> Path:
        out = Path(self.settings.out)
        if out.suffix == ".mcap":
            return out
        task = self.settings.run.title.partition(" ")[0] or "run"
        return out / f"{task}-{files.moment()}.mcap"

    def _metadata(self) -> dict[str, str]:
        policies = {one.robot: _identity(one) for one in self.settings.policies}
        return {
            "tandem_version": version("tandem-robotics"),
            "scenario": self.settings.scenario,
            "policies": json.dumps(policies),
            "run": self.settings.run.model_dump_json(),
        }

    def _depth(self, topic: Topic) -> int:
        if topic.kind in IMAGES and not self.settings.images:
            return 0
        return 30 if topic.kind in IMAGES and not self.settings.run.simulated else 2000

    def _count_other_nodes(self) -> int:
        names = (one.node_name for one in self.get_publishers_info_by_topic("/diagnostics"))
        return sum(name in NODES and name not in ONLOOKERS for name in names)

    def _record(self) -> None:
        assert self._recording
        self._listener.discover()
        messages = self._listener.take()
        self._recording.add(messages)
        self._report_status(self._recording)
        if not self._announced and self._has_found_all(messages):
            self._announced = True
            path = String(data=str(self._recording.bag.path))
            self.create_publisher(String, RECORDING, LATCHED).publish(path)

    def _has_found_all(self, messages: list[Message]) -> bool:
        """A simulator shows its first step until then. By its answers, every node is under way."""
        given = self.settings
        if not (given.nodes and given.run.simulated):
            return True
        found = self._count_other_nodes() >= given.nodes and len(self._commanded) >= len(
            given.run.robots
        )
        self._commanded |= {one.topic for one in messages if one.topic.kind in VELOCITIES}
        return found

    def _report_status(self, recording: Recording) -> None:
        size = f"{recording.bag.final_size / MB:.1f}"
        message = recording.fault or f"recording to {recording.bag.path.name}"
        self.report(WARN if recording.fault else OK, message, megabytes=size)


def _identity(policy: PolicyIdentity) -> dict[str, str]:
    if not policy.file:
        return {"sha256": policy.sha256 or ""}
    path = Path(policy.file)
    path = path if path.is_file() else policy_file.locate(path)
    digest = hashlib.sha256(files.read_bytes(path, policy_file.MAX_BYTES)).hexdigest()
    return {"file": str(path.absolute()), "sha256": digest}
