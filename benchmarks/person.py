"""Following a person: on real footage beside two simple trackers, and in simulation.

    TANDEM_TEST_DATA=FOLDER python benchmarks/person.py [PART ...]

FOLDER/people has a folder for each video, with video.mp4 at 10 frames/s and people.csv (frame, id,
x, y, w, h, visibility). CSRT is in opencv-contrib-python-headless, and is left out without that.
"""

import csv
import functools
import os
import sys
import time
from collections import Counter, defaultdict
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import rclpy  # from wheels, this restarts the interpreter, so it comes before any work
from nav_msgs.msg import Odometry

sys.path.append(str(Path(__file__).parents[1] / "test"))

import person_support
from harness import ERRORS, errors, row, run_parts, table, tandem
from real_driving import TopicCamera
from support import Process
from tandem import Follower
from tandem.follow.people.boxes import box_of, clipped, corners_of, iou
from tandem.follow.people.detector import find_people
from tandem.follow.people.gap import PersonGeometry
from tandem.follow.people.model import load_network
from tandem.nodes.messages import to_odometry
from tandem.robots.motion import STILL
from tandem.scenarios.domain import private_domain
from tandem.vision.calibration import Calibration

PEOPLE = Path(os.environ["TANDEM_TEST_DATA"], "people")
os.environ.setdefault("TANDEM_MODELS", str(PEOPLE))
cv2.setNumThreads(1)
VIDEOS = ("mall", "street", "kitti17")
RATE = 10
KITTI_LENS = (530.3, 0, 240.1, 0, 531.2, 135.6, 0, 0, 1)


class Label(NamedTuple):
    box: np.ndarray
    visibility: float
    distance: float


class Episode(NamedTuple):
    video: str
    target: int
    frames: range


@functools.cache
def footage_of(video):
    """Its RGB images, and each one's labels by id."""
    capture = cv2.VideoCapture(str(PEOPLE / video / "video.mp4"))
    images = []
    while (read := capture.read())[0]:
        images.append(cv2.cvtColor(read[1], cv2.COLOR_BGR2RGB))
    labels = defaultdict(dict)
    with (PEOPLE / video / "people.csv").open() as file:
        for line in csv.DictReader(file):
            x, y, w, h = (float(line[key]) for key in "xywh")
            box = clipped(np.array([x, y, x + w, y + h]), images[0].shape)
            label = Label(box, float(line["visibility"]), float(line.get("distance") or 0))
            labels[int(line["frame"])][int(line["id"])] = label
    return images, labels


def episodes(videos=VIDEOS):
    """Everyone, from when they are first 80% visible, 60 pixels tall and clear of the image's
    sides, if they are then half visible for 3 s. It ends 5 s after they have left."""
    for video in videos:
        images, labels = footage_of(video)
        for target in sorted({key for frame in labels.values() for key in frame if key < 1000}):
            own = {n: labels[n][target] for n in range(len(images)) if target in labels[n]}
            good = [
                n
                for n, ((left, top, right, bottom), visibility, _) in own.items()
                if visibility >= 0.8 and bottom - top >= 60
                if left > 0 and right < images[0].shape[1] - 1
            ]
            if good and sum(own[n].visibility >= 0.5 for n in own if n >= good[0]) >= 3 * RATE:
                end = min(max(own) + 5 * RATE + 1, len(images))
                yield Episode(video, target, range(good[0], end))


def tandems(images, box):
    """Each of these three yields a box or None for each image."""
    follower = shared_follower()
    follower.reset()
    follower.select(box_of(box))
    for n, image in enumerate(images):
        leader = follower.step(image, n / RATE, moving=False).leader
        yield corners_of(leader.box) if leader else None


def nearest_box(images, box):
    network = shared_network()
    for image in images:
        boxes, _ = find_people(network, image)
        if len(boxes):
            box = boxes[np.abs(boxes - box).sum(axis=1).argmin()]
        yield box if len(boxes) else None


def csrt(images, box):
    tracker = cv2.TrackerCSRT_create()
    tracker.init(images[0][..., ::-1], [round(part) for part in box_of(box)])
    yield box
    for image in images[1:]:
        found, (x, y, w, h) = tracker.update(image[..., ::-1])
        yield np.array([x, y, x + w, y + h], float) if found else None


shared_follower = functools.cache(lambda: Follower("person"))
shared_network = functools.cache(load_network)
TRACKERS = {"Tandem": tandems, "The detector, and the nearest box": nearest_box}
TRACKERS |= {"OpenCV's CSRT": csrt} if hasattr(cv2, "TrackerCSRT_create") else {}


def is_on(box, target, labels):
    """By an IoU of 0.3 or more, and nobody else by more."""
    if target not in labels:
        return False
    overlaps = iou(box[None], np.array([label.box for label in labels.values()]))[0]
    return overlaps[list(labels).index(target)] >= max(0.3, overlaps.max())


def footage():
    compare({"Tandem": tandems}, list(episodes()))


def peers():
    """On every third episode, since CSRT is slow."""
    compare(TRACKERS, list(episodes())[::3])


def compare(trackers, chosen):
    """Times are the processor's, for a whole step of the follower."""
    table("Tracker", "Right", "Wrong", "Episodes wrong for 1 s", "ms a frame")
    shared_follower(), shared_network()
    for name, tracker in trackers.items():
        counts = Counter()
        for video, target, frames in chosen:
            images, labels = footage_of(video)
            started = time.process_time()
            boxes = list(tracker([images[n] for n in frames], labels[frames[0]][target].box))
            counts["seconds"] += time.process_time() - started
            run = longest = 0
            for n, box in zip(frames, boxes, strict=True):
                visible = target in labels[n] and labels[n][target].visibility >= 0.5
                right = box is not None and bool(is_on(box, target, labels[n]))
                wrong = box is not None and not right
                run = (run + 1) * wrong
                longest = max(longest, run)
                counts.update(frames=1, visible=visible, right=right and visible, wrong=wrong)
            counts.update(episodes=1, long=longest >= RATE)
        row(
            name,
            f"{counts['right'] / counts['visible']:.1%}",
            f"{counts['wrong'] / counts['frames']:.1%}",
            f"{counts['long']} of {counts['episodes']}",
            f"{1000 * counts['seconds'] / counts['frames']:.1f}",
        )


def away():
    """Every third episode: 3 s of the target, 30 s without them, and then 3 s more of them.

    The 30 s are the frames of their own video that lack them, and then those of the others.
    """
    table("Video", "Person", "Frames on a stranger, of 300", "Known again")
    for video, target, frames in list(episodes())[::3]:
        images, labels = footage_of(video)
        absent = [image for n, image in enumerate(images) if target not in labels[n]]
        size = images[0].shape[1::-1]
        others = (footage_of(other)[0] for other in VIDEOS if other != video)
        absent += [cv2.resize(image, size) for own in others for image in own]
        before = frames[: 3 * RATE]
        after = frames[RATE : 4 * RATE]
        shown = [*(images[n] for n in before), *absent[: 30 * RATE], *(images[n] for n in after)]
        boxes = list(tandems(shown, labels[frames[0]][target].box))
        taken = sum(box is not None for box in boxes[len(before) : -len(after)])
        back = zip(after, boxes[-len(after) :], strict=True)
        known = any(box is not None and is_on(box, target, labels[n]) for n, box in back)
        row(video, target, taken, "yes" if known else "no")


def distance():
    """From the box alone, for people who are taken to be 1.7 m tall.

    The data set's own boxes show how much of the error is in people's heights.
    """
    images, labels = footage_of("kitti17")
    height, width, _ = images[0].shape
    lens = Calibration(image_width=width, image_height=height, camera_matrix=KITTI_LENS)
    follower = Follower("person", lens)
    geometry = PersonGeometry(follower.policy.task.mounted, lens)
    ratios = defaultdict(list)
    for _, target, frames in episodes(["kitti17"]):
        follower.reset()
        follower.select(box_of(labels[frames[0]][target].box))
        for n in frames:
            leader = follower.step(images[n], n / RATE, moving=False).leader
            if leader and is_on(corners_of(leader.box), target, labels[n]):
                box, _, true = labels[n][target]
                ratios["Tandem's"].append(leader.gap / true)
                ratios["The data set's"].append(abs(geometry.from_boxes(box[None])[0].place) / true)
    table("Boxes", "Frames", "Mean error", "Median error", "Bias")
    for name, own in ratios.items():
        error = np.array(own) - 1
        figures = np.mean(np.abs(error)), np.median(np.abs(error)), np.mean(error)
        row(name, len(own), *(f"{figure:.1%}" for figure in figures))


def topics():
    """`mall`, zoomed and shifted as the robot moves. It has odometry and no lidar.

    After 22 s, other people come between the camera and the person, who does not wait.
    """
    frames = person_support.footage(PEOPLE / "mall", 1, 30 * RATE)
    table("Seconds", *ERRORS)
    for seconds in 22, 30:
        os.environ["ROS_DOMAIN_ID"] = str(private_domain())
        robots = "robots=[{name: carer}, {name: follower, lidar: false}]"
        words = "--backend", "external", "--policy", "person", "--robot", "companion"
        with Process("tandem", "run", "follow", *words, "--set", "simulated=true", "--set", robots):
            row(seconds, *errors(follow_over_topics(frames[: seconds * RATE])))


def follow_over_topics(frames):
    rclpy.init()
    node = rclpy.create_node("camera")
    odometry = node.create_publisher(Odometry, "/follower/odom", 5)
    camera = TopicCamera(node, lambda: rclpy.spin_once(node, timeout_sec=0.01), person_support.TASK)

    def answer(image, pose):
        odometry.publish(to_odometry(camera.stamp + 10**9 // RATE, "follower", pose, STILL))
        return camera.answer(image)

    score = person_support.follow_footage(frames, answer)
    rclpy.shutdown()
    return score


def simulation():
    """Ten minutes among five others, through every node. SEED=n in the environment picks one."""
    words = "--set", "seconds=600", "--set", f"seed={os.environ.get('SEED', 21)}"
    result = tandem("run", "person", "--private", "--set", "report=false", *words)
    steps = np.diff(result["paths"]["leader"], axis=0)
    speed = np.hypot(*steps.T).sum() / result["seconds"]
    table("Seconds", "Leader's mean m/s", "Wrong person (s)", "Contacts", "Lost", "Wall seconds")
    keys = "wrong_person_seconds", "contacts", "lost", "wall_seconds"
    row(result["seconds"], speed, *(result[key] for key in keys))


def beside():
    """For 30 s, 1.5 m to the right of a person who walks a wide bend on an open floor."""
    table("Their m/s", *ERRORS)
    for speed in 0.7, 1.0:
        given = {
            "robots": "[{name: carer}, {name: follower, angle_deg: 90, gap: 1.5}]",
            "course": "{waypoints: [[0, 0], [12, 0], [12, 10], [0, 10]], corner_radius: 3}",
            "course.pace.speed": speed,
            "seconds": 30,
            "report": "false",
        }
        words = [f"--set={key}={value}" for key, value in given.items()]
        row(speed, *errors(tandem("run", "follow", "--private", "--policy", "person", *words)))


if __name__ == "__main__":
    run_parts(footage, peers, away, distance, topics, simulation, beside)
