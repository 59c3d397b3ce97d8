"""The peer that a user would pick: an ArUco marker on the leader's back, and a tuned controller."""

import dataclasses
import itertools
import math
from contextlib import closing, contextmanager, nullcontext
from unittest import mock

import cv2
import numpy as np

from harness import ERRORS, errors, row, run_parts, table
from pictures import folder_of_samples
from tandem.follow import evaluation
from tandem.follow.policy import Policy
from tandem.follow.simulation.convoy import SimulatedRuns
from tandem.util.egl import mujoco
from tandem.vision.calibration import Calibration
from tandem.worlds.kinematic.textures import read_photos
from tandem.worlds.mujoco import bodies

DICTIONARY = cv2.aruco.getPredefinedDictionary(cv2.aruco.DICT_4X4_50)
BEHIND, HEIGHT = 0.037, 0.027
CORNERS = np.array([[-1, 1, 0], [1, 1, 0], [1, -1, 0], [-1, -1, 0]]) / 2
TUNED = {"front": (0.036, 0.8, 0.25, 0.3), "epuck2": (0.026, 0.8, 0.6, 1)}
"""The best of `tune`: the marker's side, the gain, and the filters' gains for the leader's speed
and heading."""


@contextmanager
def marked_leaders(side):
    """While this lasts, new physics worlds have a marker on a white card behind the leader."""
    add_looks, cells = bodies.add_looks, cv2.aruco.generateImageMarker(DICTIONARY, 0, 6)

    def add(spec, body, *details):
        add_looks(spec, body, *details)
        for (down, right), shade in np.ndenumerate(np.pad(cells, 1, constant_values=255)):
            if body.name == "robot0":
                body.add_geom(
                    type=mujoco.mjtGeom.mjGEOM_BOX,
                    pos=(1e-4 - BEHIND, (3.5 - right) * side / 6, HEIGHT + (3.5 - down) * side / 6),
                    size=(1e-4, side / 12, side / 12),
                    rgba=(*[0.05 + 0.9 * shade / 255] * 3, 1),
                    contype=0,
                    conaffinity=0,
                    mass=0,
                )

    with mock.patch.object(bodies, "add_looks", add):
        yield


class MarkerFollower:
    """Proportional control of the error that is predicted for when a command acts, with the
    leader's estimated speed fed forward. Its commands are continuous, within the task's limits."""

    def __init__(self, task, side, gain, speed_gain, heading_gain):
        self._task, self._side, self._gains = task, side, (gain, speed_gain, heading_gain)
        options = cv2.aruco.DetectorParameters()
        options.cornerRefinementMethod = cv2.aruco.CORNER_REFINE_SUBPIX
        self._detector = cv2.aruco.ArucoDetector(DICTIONARY, options)
        self._limits = np.array([task.max_speed, task.max_turn_rate])
        self._sent, self._drift = np.zeros((task.delay_steps + 1, 2)), np.zeros(2)
        self._errors, self._heading = None, None

    def __call__(self, frame):
        task, (gain, speed_gain, _) = self._task, self._gains
        command, now = np.zeros(2), self._measure(frame)
        if now is not None:
            if self._errors is not None:
                drift = (now - self._errors) / task.period + self._sent[-1]
                self._drift += speed_gain * (drift - self._drift)
            predicted = now + task.period * (self._drift - self._sent[:-1]).sum(axis=0)
            command = (self._drift + gain * predicted / task.period).clip(
                -self._limits, self._limits
            )
        self._errors, self._sent = now, np.vstack([command, self._sent[:-1]])
        return command

    def _measure(self, frame):
        # Enlarged, since the detector needs several pixels for each of a marker's cells.
        camera, zoom = self._task.camera, 3
        large = cv2.resize(frame, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_CUBIC)
        corners, ids, _ = self._detector.detectMarkers(large)
        if ids is None or 0 not in ids:
            return None
        pixels = (corners[list(ids.flat).index(0)][0] + 0.5) / zoom - 0.5
        matrix = Calibration.of(camera).matrix
        _, turn, (right, _, ahead) = cv2.solvePnP(
            self._side * CORNERS, pixels, matrix, None, flags=cv2.SOLVEPNP_IPPE_SQUARE
        )
        if not np.isfinite(turn).all():  # as for a marker that faces the camera exactly
            return None
        normal = cv2.Rodrigues(turn)[0][:, 2]
        heading = math.atan2(normal[0], -normal[2])
        self._heading = heading if self._heading is None else self._heading
        self._heading += self._gains[2] * (heading - self._heading)
        place = (
            camera.mount_ahead + complex(ahead[0], -right[0]) + BEHIND * np.exp(1j * self._heading)
        )
        return np.array([abs(place) - self._task.formation.gap, np.angle(place)])


def blurred(frames, step):
    """By a fiftieth of the image's width, as by a lens that is out of focus."""
    return np.array([cv2.GaussianBlur(one, (0, 0), one.shape[1] / 50) for one in frames])


def covered(frames, step):
    """A grey upright bar, a tenth of the image wide, crosses each image once in 200 frames."""
    middles = (step / 200 + np.arange(len(frames)) / len(frames)) % 1
    across = np.linspace(0, 1, frames.shape[2]) - middles[:, None, None]
    return np.where(np.abs(across) < 0.05, np.uint8(110), frames)


def with_marker(task, gains, runs):
    crew = [MarkerFollower(task, *gains) for _ in range(runs)]

    def drive(seen):
        for run in np.flatnonzero(seen.first):
            crew[run] = MarkerFollower(task, *gains)
        commands = [one(frame) for one, frame in zip(crew, seen.frames, strict=True)]
        return np.insert(commands, 1, 0, axis=1)

    return drive


def score(policy, gains, posters, fault, runs, steps, seed=0):
    """That of the marker's follower with these `gains`, or without any that of the policy."""
    task, clock = policy.task, itertools.count()
    drive = with_marker(task, gains, runs) if gains else evaluation.from_pixels(policy, task, runs)
    with marked_leaders(gains[0]) if gains else nullcontext():
        world = SimulatedRuns("physics", task, runs, evaluation.scoring_rng(seed), True, posters)

    def through_fault(seen):
        return drive(dataclasses.replace(seen, frames=fault(seen.frames, next(clock))))

    with closing(world):
        return evaluation.run(task, world, through_fault if fault else drive, range(steps)).score()


def posters():
    with folder_of_samples() as folder:
        return read_photos(folder)


def race():
    """Both in the same 8 rooms, for 500 steps each."""
    table(
        "Camera", "Image", "Tandem: " + ERRORS[0], *ERRORS[1:], "Marker: " + ERRORS[0], *ERRORS[1:]
    )
    pictures, faults = posters(), {"Clean": None, "Blurred": blurred, "Partly covered": covered}
    for (name, gains), (label, fault) in itertools.product(TUNED.items(), faults.items()):
        both = (score(Policy.load(name), own, pictures, fault, 8, 500) for own in (None, gains))
        row(name, label, *itertools.chain(*map(errors, both)))


def tune():
    """In other rooms."""
    table("Camera", "Side and gains", *ERRORS)
    pictures, choices = posters(), [(0.026, 0.036), (0.4, 0.8), (0.25, 0.6), (0.3, 0.6, 1)]
    for name, *gains in itertools.product(TUNED, *choices):
        row(name, gains, *errors(score(Policy.load(name), gains, pictures, None, 3, 250, seed=1)))


if __name__ == "__main__":
    run_parts(race, tune)
