"""The tracker's accuracy, smallest marker and speed, on ray-cast images and on photographs.

python benchmarks/tracker.py [accuracy] [smallest] [race] [opencv] [calibration] [photographs]

Times are the process's own CPU time. The photographs need TANDEM_TEST_DATA.
The renderer is the tests'.
"""

import itertools
import json
import os
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from types import SimpleNamespace

os.environ["OPENBLAS_NUM_THREADS"] = "1"
sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "test"))

import cv2
import numpy as np

from harness import row, run_parts, table
from tandem.vision import printing
from tandem.vision.calibration import read_calibration
from tandem.vision.calibrator.calibrating import Calibrator
from tandem.vision.markers import dictionaries
from tandem.vision.markers.detection import MarkerDetector, Sighting
from tandem.vision.sources import read_image
from tandem.vision.tracker import Tracker
from vision import clutter, overhead
from vision.overhead import BARREL, CLEAN, FISHEYE, POOR, RATIONAL, WEBCAM, View
from vision.paper import pages

SCENES = 25
APRILTAG = "DICT_APRILTAG_36h11"


def overlaps(view, arena, poses):
    anchors = view.project(np.array([[a.x, a.y, 0] for a in arena.anchors]))
    robots = view.project(np.array([[*poses[r.name][:2], r.height] for r in arena.robots]))
    apart = np.linalg.norm(np.vstack([anchors, robots])[:, None] - robots, axis=-1)
    return (apart[apart > 0] < 100).any()


def at_the_edge(view, arena, rng):
    """Each robot 40 to 60 px from one of the image's four edges."""
    along, inset = rng.uniform(0.1, 0.9, 4) * (1280, 1280, 960, 960), rng.uniform(40, 60, 4)
    across = [along[0], along[1], inset[2], 1280 - inset[3]]
    down = [inset[0], 960 - inset[1], along[2], along[3]]
    rays = view.rays(np.dstack([across, down]))[0]
    reach = (arena.robots[0].height - view.position[2]) / rays[:, 2:]
    places = (view.position + reach * rays)[:, :2]
    return {r.name: (*xy, rng.uniform(-3, 3)) for r, xy in zip(arena.robots, places, strict=True)}


def scene(seed, arena, lens=BARREL, exposure=WEBCAM, anchors=4, edge=False):
    """An image from 3 m up, tilted by 10 to 25 degrees, and the true poses."""
    rng = np.random.default_rng(seed)
    while True:
        angles = rng.uniform((10, 0, -0.3), (25, 2 * np.pi, 0.3))
        view = View.above(lens, *angles, aim=rng.uniform(0.5, 1.15, 2))
        poses = at_the_edge(view, arena, rng) if edge else overhead.scatter(arena, rng)
        if not overlaps(view, arena, poses):
            hidden = rng.permutation(4)[anchors:]
            return overhead.render(view, arena, poses, exposure, hidden, seed=seed), poses


def score(arena, lens=BARREL, calibrated=None, **conditions):
    """Poses found, their errors, and the markers' sides in pixels. Each image stands alone."""
    errors, sides = [], []
    for seed in range(SCENES):
        image, poses = scene(seed, arena, lens, **conditions)
        tracking = Tracker(arena, calibrated or lens).track(image)
        errors += list(overhead.errors(tracking.poses, poses))
        sides += [side for id_, side in tracking.marker_px.items() if id_ >= 10]
    worst = [f"{value:.2f}" for value in np.max(errors, axis=0)] if errors else ["", ""]
    pixels = f"{min(sides):.0f} to {max(sides):.0f}" if sides else ""
    return f"{len(errors)} of {4 * SCENES}", *worst, pixels


def accuracy():
    table("120 mm markers, 0.58 m up", "Poses", "Worst mm", "Worst degrees", "Side in px")
    nao = overhead.arena()
    row("Barrel lens, clean image", *score(nao, exposure=CLEAN))
    row("Barrel lens, webcam", *score(nao))
    row("Barrel lens, poor image", *score(nao, exposure=POOR))
    row("Fisheye", *score(nao, FISHEYE))
    row("Rational lens", *score(nao, RATIONAL))
    row("AprilTag 36h11", *score(overhead.arena(dictionary=APRILTAG)))
    row("At the image's edges, outside the anchors", *score(nao, edge=True))
    row("Two anchors in sight", *score(nao, anchors=2))
    row("One anchor in sight", *score(nao, anchors=1))


def smallest():
    table("Markers 0.05 m up", "Poses", "Worst mm", "Worst degrees", "Side in px")
    for name, dictionary, exposure, sizes in [
        ("4x4, webcam", "DICT_4X4_50", WEBCAM, (50, 45, 40, 35)),
        ("4x4, poor image", "DICT_4X4_50", POOR, (80, 70, 60)),
        ("36h11, webcam", APRILTAG, WEBCAM, (70, 60, 50)),
    ]:
        for size in sizes:
            arena = overhead.arena(size / 1000, 0.05, dictionary)
            row(f"{size} mm, {name}", *score(arena, exposure=exposure))


def opencv_detector(dictionary, **changes):
    """cv2.aruco's, called as Tandem's is."""
    parameters = cv2.aruco.DetectorParameters()
    for name, value in changes.items():
        setattr(parameters, name, value)
    detector = cv2.aruco.ArucoDetector(dictionaries.dictionary(dictionary), parameters)

    def detect(grey, lens):
        try:
            corners, ids, _ = detector.detectMarkers(grey)
        except cv2.error:  # its contour refinement fails an assertion on some clutter
            return []
        ids = [] if ids is None else ids.ravel().tolist()
        return [
            Sighting(id_, quad[0].astype(float)) for id_, quad in zip(ids, corners, strict=True)
        ]

    return detect


DETECTORS = {
    "Tandem": MarkerDetector,
    "OpenCV": partial(opencv_detector, cornerRefinementMethod=cv2.aruco.CORNER_REFINE_SUBPIX),
    # Of seven settings that were tried on a few of these scenes, the one that gave the most poses.
    "OpenCV, tuned": partial(
        opencv_detector,
        cornerRefinementMethod=cv2.aruco.CORNER_REFINE_CONTOUR,
        minMarkerDistanceRate=0.03,
        minMarkerPerimeterRate=0.02,
        polygonalApproxAccuracyRate=0.06,
        perspectiveRemovePixelPerCell=8,
        perspectiveRemoveIgnoredMarginPerCell=0.3,
    ),
}


def timed(detect, images, lens):
    """Each image's sightings, and the mean milliseconds for one."""
    start = time.process_time()
    found = [detect(image, lens) for image in images]
    return found, 1000 * (time.process_time() - start) / len(images)


SCENERY = {
    "120 mm, webcam": (overhead.arena(), WEBCAM),
    "120 mm, poor image": (overhead.arena(), POOR),
    "50 mm, webcam": (overhead.arena(0.05, 0.05), WEBCAM),
    "120 mm 36h11, webcam": (overhead.arena(dictionary=APRILTAG), WEBCAM),
}
SQUARE = np.array([[1, 1, 0], [1, -1, 0], [-1, -1, 0], [-1, 1, 0]]) / 2
"""A marker's corners in OpenCV's order, with x towards its top edge."""


def with_pnp(arena, lens):
    """The usual way: a PnP for the camera, on all the anchors' corners, and one for each robot."""
    detect = DETECTORS["OpenCV"](arena.dictionary)
    intrinsics = lens.matrix, np.array(lens.distortion_coefficients)

    def placed(points, pixels):
        _, turn, shift = cv2.solvePnP(points, pixels, *intrinsics, flags=cv2.SOLVEPNP_SQPNP)
        turn, shift = cv2.solvePnPRefineLM(points, pixels, *intrinsics, turn, shift)
        return cv2.Rodrigues(turn)[0], shift.ravel()

    def on_floor(anchor):
        turned = cv2.Rodrigues(np.array([0, 0, anchor.yaw]))[0]
        return anchor.size * SQUARE @ turned.T + (anchor.x, anchor.y, 0)

    def track(grey):
        sightings, poses = detect(grey, lens), {}
        seen = {sighting.id: sighting.corners for sighting in sightings}
        if anchors := [(on_floor(a), seen[a.id]) for a in arena.anchors if a.id in seen]:
            axes, origin = placed(*map(np.vstack, zip(*anchors, strict=True)))
            for robot in (robot for robot in arena.robots if robot.id in seen):
                own, centre = placed(robot.size * SQUARE, seen[robot.id])
                (x, y, _), ahead = (centre - origin) @ axes, own[:, 0] @ axes
                poses[robot.name] = x, y, np.arctan2(ahead[1], ahead[0])
        return SimpleNamespace(poses=poses, sightings=sightings)

    return track


def race():
    """The whole way from a grey image to poses, in 40 frames from a fixed camera, on one thread."""
    table("Scene", "Tracker", "Frames/s", "Poses of 160", "Median mm", "Degrees", "False ids")
    for name, (arena, exposure) in SCENERY.items():
        rng, view, truths = np.random.default_rng(0), View.above(BARREL), []
        while len(truths) < 40:
            poses = overhead.scatter(arena, rng)
            truths += [] if overlaps(view, arena, poses) else [poses]
        images = [
            overhead.render(view, arena, poses, exposure, seed=seed)
            for seed, poses in enumerate(truths)
        ]
        ids = {marker.id for marker in arena.markers}
        trackers = {"Tandem": Tracker(arena, BARREL).track, "OpenCV": with_pnp(arena, BARREL)}
        for label, track in trackers.items():
            found, ms = timed(lambda image, _, track=track: track(image), images * 3, None)
            pairs = zip(found, truths, strict=False)
            errors = [e for one, poses in pairs for e in overhead.errors(one.poses, poses)]
            false = sum(s.id not in ids for one in found[:40] for s in one.sightings)
            row(name, label, round(1000 / ms), len(errors), *np.median(errors, axis=0), false)


def opencv():
    """The same images and the same tracker, with each detector."""
    table(
        "Scene",
        "Detector",
        "Missed of 200",
        "False ids",
        "Poses of 100",
        "Median mm",
        "Worst mm",
        "Worst degrees",
        "ms",
    )
    for name, (arena, exposure) in SCENERY.items():
        images, truths = zip(
            *(scene(seed, arena, exposure=exposure) for seed in range(SCENES)), strict=True
        )
        for label, make in DETECTORS.items():
            found, ms = timed(make(arena.dictionary), images, BARREL)
            errors, right = [], 0
            for image, poses, sightings in zip(images, truths, found, strict=True):
                right += len({s.id for s in sightings} & {marker.id for marker in arena.markers})
                tracker = Tracker(arena, BARREL)
                tracker.detector = lambda *_, sightings=sightings: sightings
                errors += list(overhead.errors(tracker.track(image).poses, poses))
            missed, false = len(arena.markers) * SCENES - right, sum(map(len, found)) - right
            row(
                name,
                label,
                missed,
                false,
                len(errors),
                np.median(errors, axis=0)[0],
                *np.max(errors, axis=0),
                round(ms),
            )

    table("Clutter, 640x480", "Detector", "False ids in 40 images", "ms")
    lens = overhead.lens(640, width=640, height=480)
    for kind in clutter.KINDS:
        images = [clutter.picture(kind, seed) for seed in range(40)]
        for label, make in DETECTORS.items():
            found, ms = timed(make("DICT_4X4_50"), images, lens)
            row(kind.__name__.capitalize(), label, sum(map(len, found)), round(ms))


def calibration():
    with tempfile.TemporaryDirectory() as folder:
        printing.write_board(Path(folder) / "board.pdf", "a4")
        sheet = next(pages(Path(folder) / "board.pdf", 12))[0]
    table("From 20 views", "Model chosen", "RMS px", "Focal error", "Tracking with it, worst mm")
    robot = overhead.lens(235, coefficients=(-0.07, 0.1, 0, 0, 0), width=160, height=120)
    for (name, lens), (board, paper) in itertools.product(
        [("Barrel lens", BARREL), ("Fisheye", FISHEYE), ("160x120", robot)],
        [("Tandem's board", sheet), ("chessboard", overhead.chessboard())],
    ):
        calibrator = Calibrator()
        for image in overhead.board_views(lens, paper, 20):
            calibrator.add(image)
        result = calibrator.solve()
        found = result.calibration
        focal = abs(found.matrix[0, 0] / lens.matrix[0, 0] - 1)
        worst = "" if lens is robot else score(overhead.arena(), lens, found)[1]
        row(
            f"{name}, {board}",
            found.distortion_model,
            f"{result.rms_px:.2f}",
            f"{focal:.2%}",
            worst,
        )


def photographs():
    if not (root := os.environ.get("TANDEM_TEST_DATA")):
        print("\nThe photographs are skipped: TANDEM_TEST_DATA is not set.")
        return
    folder = Path(root) / "vision" / "markers"
    table("Listed markers found, and others", *DETECTORS)
    for name, truth in json.loads((folder / "expected.json").read_text()).items():
        grey = cv2.cvtColor(read_image(folder / name), cv2.COLOR_RGB2GRAY)
        width, height = truth["size"]
        cells = []
        for make in DETECTORS.values():
            found = make(truth["dictionary"])(
                grey, overhead.lens(width, width=width, height=height)
            )
            hits = sum(
                any(s.id == m["id"] and np.abs(s.corners - m["corners"]).max() < 4 for s in found)
                for m in truth["markers"]
            )
            cells.append(f"{hits} of {len(truth['markers'])}, and {len(found) - hits}")
        row(name, *cells)

    lens = read_calibration(folder.parent / "calibration" / "opencv_charuco.yml")
    image = read_image(folder / "opencv_charuco.jpg")

    def board_errors(anchors):
        arena, poses = overhead.photographed_board(anchors)
        return overhead.errors(Tracker(arena, lens).track(image).poses, poses)[:, 0]

    table("Anchors on the photographed board", "Mean mm", "Worst mm")
    corners = board_errors((0, 1, 15, 16))
    row("0, 1, 15 and 16, at its corners", f"{corners.mean():.2f}", f"{corners.max():.2f}")
    others = np.array(
        list(map(board_errors, itertools.product((0, 2), (1, 4), (12, 15), (14, 16))))
    )
    worst = others.max(axis=1)
    spread = f"{worst.min():.2f} to {worst.max():.2f}"
    row("16 choices of one near each corner", f"{others.mean():.2f}", spread)


if __name__ == "__main__":
    cv2.setNumThreads(1)
    run_parts(accuracy, smallest, race, opencv, calibration, photographs)
