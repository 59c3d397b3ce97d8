"""People for tests: drawn ones, a detector that needs no download, and real footage."""

import cmath
import csv
import math

import cv2
import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from tandem.follow.people.gap import PersonGeometry
from tandem.follow.people.task import person_task
from tandem.robots.motion import advance, relative
from tandem.robots.robot_file import shipped
from tandem.vision.calibration import Calibration
from tandem.worlds.walkers.figure import Figure, Looks

TASK = person_task(shipped("companion"))
LENS = Calibration.of(TASK.camera)
GEOMETRY = PersonGeometry(TASK.mounted, LENS)
RED, BLUE, GREEN = (
    Looks(1.0, shirt, (50, 70, 110), (205, 155, 120), (25, 20, 20))
    for shirt in ((190, 45, 45), (225, 225, 220), (45, 125, 75))
)
_ROOM = cv2.resize(
    np.random.default_rng(0).integers(110, 170, (12, 16, 3), np.uint8),
    LENS.size,
    interpolation=cv2.INTER_NEAREST,
)


def picture_of(people):
    """An image of (looks, place) pairs from the companion's camera."""
    image = _ROOM.copy()
    camera = TASK.mounted
    for looks, place in sorted(people, key=lambda person: -abs(person[1])):
        figure = Figure(looks, np.array([place.real, place.imag, 0]))
        figure.draw(image, camera.position, camera.axes, camera.focal_length)
    return image


class Stage:
    """A network that finds whoever was last put on it, unless someone nearer hides them."""

    any_size = False

    def __init__(self):
        self._boxes = []

    def show(self, *people):
        self._boxes = [
            GEOMETRY.box_at(place)
            for _, place in people
            if not any(_hides(other, place) for _, other in people)
        ]
        return picture_of(people)

    def __call__(self, image, size):
        return np.reshape(self._boxes, (-1, 4)), np.full(len(self._boxes), 0.85)


def _hides(near, far):
    return abs(near) < abs(far) and abs(cmath.phase(far / near)) < math.atan(0.3 / abs(near))


def constant_detector(path, output, side=320):
    """An ONNX file that takes an image, and always gives `output`."""
    output = np.asarray(output, np.float32)
    graph = helper.make_graph(
        [helper.make_node("Identity", ["found"], ["output"])],
        "constant",
        [helper.make_tensor_value_info("images", TensorProto.FLOAT, [1, 3, side, side])],
        [helper.make_tensor_value_info("output", TensorProto.FLOAT, output.shape)],
        [numpy_helper.from_array(output, "found")],
    )
    onnx.save(
        helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8), path
    )
    return path


def detector_of(path, place):
    """A YOLOv8 that always finds one person at `place`, in the companion's 320 x 240 images."""
    left, top, right, bottom = GEOMETRY.box_at(place)
    output = np.zeros((1, 84, 100))
    output[0, :5, 0] = (left + right) / 2, (top + bottom) / 2 + 40, right - left, bottom - top, 0.9
    return constant_detector(path, output)


@pytest.fixture
def people(test_data, monkeypatch):
    """The folder of footage, where FastestDet is also found."""
    if not (test_data / "people/FastestDet.onnx").is_file():
        pytest.skip("TANDEM_TEST_DATA has no people/FastestDet.onnx")
    monkeypatch.setenv("TANDEM_MODELS", str(test_data / "people"))
    return test_data / "people"


def footage(folder, person, count):
    """The first RGB images of a video, each with that person's x, y, width and height."""
    with (folder / "people.csv").open() as file:
        lines = [line for line in csv.DictReader(file) if int(line["id"]) == person]
    capture = cv2.VideoCapture(str(folder / "video.mp4"))
    return [
        (cv2.cvtColor(capture.read()[1], cv2.COLOR_BGR2RGB), [float(line[key]) for key in "xywh"])
        for line in lines[:count]
    ]


def moved_to(image, box, place):
    """The image, zoomed and shifted so that the person in `box` appears at `place`."""
    left, top, right, bottom = GEOMETRY.box_at(place)
    x, y, width, height = box
    zoom = (bottom - top) / height
    warp = [[zoom, 0, (left + right) / 2 - zoom * (x + width / 2)], [0, zoom, top - zoom * y]]
    return cv2.warpAffine(image, np.array(warp), LENS.size, borderMode=cv2.BORDER_REPLICATE)


def follow_footage(frames, answer):
    """The score behind a person who stands to be chosen, and then walks off in a bend at 1 m/s.

    `frames` are of `footage`. `answer(image, pose)` gives the speed and the turn rate.
    """
    pose = np.zeros(3)
    velocity = np.zeros(3)
    person = np.array([TASK.formation.gap, 0, 0])
    speed = turn = 0.0
    errors = []
    for step, (image, box) in enumerate(frames):
        if step > 25:
            pace = np.array([min((step - 25) / 15, 1.0), 0, 0.1])
            person, _ = advance(person, pace, pace, TASK.period, 1)
        wanted = np.array([speed, 0, turn])
        pose, velocity = advance(pose, velocity, wanted, TASK.period, TASK.motor_lag)
        speed, turn = answer(moved_to(image, box, complex(*relative(pose, person)[:2])), pose)
        errors.append(TASK.formation.errors(person, pose))
    return TASK.formation.score(np.array(errors))
