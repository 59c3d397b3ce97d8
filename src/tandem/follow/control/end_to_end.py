"""Driving with one network from frames to values, as the paper does."""

from collections.abc import Sequence

import numpy as np

from tandem.follow.networks.graph import compiled, given
from tandem.follow.networks.layers import GraphLayers, Weights
from tandem.follow.networks.paper import Architecture, network_for
from tandem.follow.perception.detector import Detection
from tandem.follow.task.definition import Task
from tandem.vision.frames import STACK


class Network:
    """It keeps nothing from one call to the next."""

    def __init__(self, architecture: Architecture, task: Task, weights: Weights) -> None:
        self._network = network = network_for(architecture, task)
        self.has_detector = network.has_detector
        gain, offset = network.scale
        frames = given("frames", (1, STACK, task.camera.height, task.camera.width))
        scaled = frames.permute(0, 2, 3, 1) * gain + offset
        outputs = network.outputs(GraphLayers(weights), scaled, given("commands", (1, STACK, 2)))
        self._run = compiled(*outputs)

    def __call__(self, frames: np.ndarray, commands: np.ndarray) -> tuple[int, Detection]:
        """The greedy action's index, and where the network takes its leader to be."""
        frames = self._network.preprocessed(frames)[None].astype(np.float32)
        outputs = self._run(frames, *[commands[None]] * self.has_detector)
        return int(outputs[0].argmax()), Detection(*self._network.leader(outputs))


class EndToEnd:
    def __init__(self, task: Task, network: Network) -> None:
        self.has_detector = network.has_detector
        self._actions = task.actions
        self._goal = task.formation.goal
        self._network = network
        self._greedy = 0

    def detect(
        self, frames: Sequence[np.ndarray], actions: np.ndarray, expected: complex | None
    ) -> list[Detection]:
        self._greedy, leader = self._network(np.array(frames), actions)
        return [leader if self.has_detector else leader._replace(place=self._goal)]

    def act(self, leader: Detection | None, actions: np.ndarray, reset: bool) -> np.ndarray:
        return self._actions[self._greedy]
