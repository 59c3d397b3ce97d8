"""The scene of a mission, with its markers."""

import math
from collections.abc import Sequence

import numpy as np

from tandem.errors import TandemError
from tandem.missions.grid.floor import YAWS
from tandem.missions.grid.site import Site
from tandem.missions.mission import PERIOD
from tandem.vision.arena import Anchor, Arena, RobotMarker
from tandem.worlds.scene import ROBOT_IDS, Block, Overhead, Prop, Robot, Scene, Tape

BOX_ID = 30
CARDBOARD = (0.7, 0.53, 0.33)
ANCHOR_SIZE, BOX_MARKER_SIZE = 0.16, 0.15
ANCHOR_OFFSET = 0.25
"""From a grid's corners, each way: far enough out that the walls do not hide the anchors."""
MARKER_PIXELS, PIXELS_PER_METRE = 18, 150
"""At least, on the floor. A frame then costs a few milliseconds."""


def wall_height(site: Site) -> float:
    return min(0.2, 0.8 * site.body.size.height)


def prop_height(site: Site) -> float:
    return min(0.3, 1.2 * site.body.size.height)


def grid_scene(site: Site, names: Sequence[str], seed: int) -> Scene:
    floor, scale = site.floor, site.scale
    poses = _starts(site, seed)
    middle = site.on_map(floor.size / 2)
    view = floor.size + 2 * scale * (ANCHOR_OFFSET + 0.12) * (1 + 1j)
    pixels_per_metre = max(PIXELS_PER_METRE / scale, MARKER_PIXELS / site.body.marker_size)
    props = zip(poses[site.robots :], site.props.values(), site.task.props.values(), strict=True)
    return Scene(
        period=PERIOD,
        robots=[Robot(site.body, pose) for pose in poses[: site.robots]],
        middle=complex(*middle[:2]),
        clear=abs(view) / 2,
        walls=[
            Block(site.on_map(at), (size.real, size.imag, wall_height(site)))
            for at, size in floor.walls()
        ],
        props=[
            Prop(Block(at, (size.real, size.imag, prop_height(site)), CARDBOARD), len(cells))
            for at, size, cells in props
        ],
        tapes=[
            Tape(np.array([site.on_map(end)[:2] for end in ends]), 0.02 * scale)
            for ends in floor.lines()
        ],
        arena=grid_arena(site, names),
        overhead=Overhead(middle, view, max(3.0 * scale, view.real, view.imag), pixels_per_metre),
        seed=seed,
    )


def grid_arena(site: Site, names: Sequence[str]) -> Arena:
    offset = ANCHOR_OFFSET * site.scale
    near = -offset
    far = site.floor.size + offset * (1 + 1j)
    corners = [(near, near), (far.real, near), (far.real, far.imag), (near, far.imag)]
    poses = [site.on_map(complex(*corner)) for corner in corners]
    size = round(ANCHOR_SIZE * site.scale, 3)
    anchors = [Anchor(id=i, x=x, y=y, yaw=yaw, size=size) for i, (x, y, yaw) in enumerate(poses)]
    ids = [number for number in ROBOT_IDS if number != BOX_ID]
    ids.insert(len(names), BOX_ID)
    if len(names) + len(site.props) > len(ids):
        raise TandemError(f"there are markers for {len(ids)} robots and props; use no more")
    markers = [(name, site.body.marker_size, site.body.marker_height) for name in names]
    markers += [
        (name, round(BOX_MARKER_SIZE * site.scale, 3), prop_height(site)) for name in site.props
    ]
    robots = [
        RobotMarker(name=name, id=number, size=size, height=height)
        for number, (name, size, height) in zip(ids, markers, strict=False)
    ]
    return Arena(anchors=tuple(anchors), robots=tuple(robots))


def _starts(site: Site, seed: int) -> list[np.ndarray]:
    """The robots and then the props, set down by hand: near the middle, and not quite straight."""
    rng = np.random.default_rng([seed, 8])
    start = site.start(seed)
    floor = site.floor
    max_shift = min(0.05 * site.scale, (floor.cell / 2 - site.body.outer_radius) / 2)
    poses = []
    for robot, cell in enumerate(start.cells):
        yaw = rng.uniform(-math.pi, math.pi)
        if start.headings:
            yaw = YAWS[start.headings[robot]] + yaw / 12
        shift = max_shift * complex(*rng.uniform(-1, 1, 2))
        poses.append(site.on_map(floor.centre(cell) + shift, yaw))
    for cells in start.props:
        shift = site.scale * complex(*rng.uniform(-0.02, 0.02, 2))
        poses.append(site.on_map(floor.middle(cells) + shift, rng.uniform(-0.03, 0.03)))
    return poses
