"""The preprocess node: a camera's images in, stacks of four grey frames out."""

from typing import Any

from tandem.follow import policy_file
from tandem.nodes.base import ERROR, OK, Silence, TandemNode
from tandem.nodes.follow.inputs.camera import CameraFrames
from tandem.scenarios.follow.parameters import PreprocessParameters


class PreprocessNode(TandemNode[PreprocessParameters]):
    def __init__(self, **options: Any) -> None:
        super().__init__("preprocess", PreprocessParameters, **options)
        given = self.settings
        task = given.task or policy_file.read_header(given.policy).task
        self._silence = Silence(task.frame_timeout)
        self._camera = CameraFrames(self, task, given, self._on_frames)
        # A simulator may be slow, and the node that drives judges by that one's clock.
        if not (given.lockstep or self.get_parameter("use_sim_time").value):
            self.every(0.05, self._watch)

    def _on_frames(self, *_: object) -> None:
        self._silence.heard()
        self.report(OK, "receiving frames")

    def _watch(self) -> None:
        if self._silence.too_long:
            self.report(ERROR, self._camera.missing)
