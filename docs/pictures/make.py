"""Draw the README's two animations from runs of `tandem run indoors` and `tandem run office`.

    python docs/pictures/make.py [FOLDER]

The runs are kept in FOLDER (runs/pictures), and used again if they are there. They take minutes.
"""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.patches import Circle, Rectangle
from PIL import Image

from tandem.bags.reader import Bag
from tandem.robots.occupancy import read_map
from tandem.robots.robot_file import shipped
from tandem.scenarios.loading import load_scenario

HERE = Path(__file__).parent
FLOOR = read_map(HERE.parents[1] / "config/maps/office.yaml")
RADIUS = shipped("turtlebot4").radius
COLOURS = "#d55e00", "#0072b2", "#009e73"
FRAMES_A_SECOND = 10
PAUSE_AT_END = 2.0
CLOCK_START = 1.0
"""A simulator's clock begins at this second."""


class Run:
    """A scenario's result and its bag. Times are simulated seconds from the start."""

    def __init__(self, name, folder):
        result, bag = folder / f"{name}.json", folder / f"{name}.mcap"
        if not result.exists():
            bag.unlink(missing_ok=True)
            tandem = Path(sys.executable).with_name("tandem")
            command = [tandem, "run", name, "--private", "--json", "--record", bag]
            result.write_bytes(subprocess.check_output(command))
        self.scenario = load_scenario(name, {})
        self.result = json.loads(result.read_text())
        self.seconds = self.result["seconds"]
        self._bag = Bag(bag)

    def paths_until(self, seconds):
        for name, path in self.result["paths"].items():
            yield name, np.array(path[: 1 + round(seconds / self.seconds * (len(path) - 1))])

    def image_at(self, topic, seconds):
        start, stop = (round(1e9 * (CLOCK_START + seconds + shift)) for shift in (-0.2, 0.01))
        *_, last = self._bag.messages([topic], start, stop)
        image = self._bag.decode(last)
        return np.reshape(image.data, (image.height, image.width, -1))


def draw_floor(axes, run, seconds, x_range, y_range, enlarged=1.0):
    """The walls, and each robot with the path that it has driven so far."""
    (left, bottom), (right, top) = FLOOR.corners[[0, 2]]
    extent = left, right, bottom, top
    axes.imshow(FLOOR.occupied, cmap="Greys", vmax=1.4, origin="lower", extent=extent)
    for (_, path), colour in zip(run.paths_until(seconds), COLOURS, strict=True):
        axes.plot(*path.T, color=colour, linewidth=1.3, alpha=0.8)
        axes.add_patch(Circle(path[-1], enlarged * RADIUS, color=colour, zorder=3))
    axes.set(xlim=x_range, ylim=y_range)
    axes.set_axis_off()


def draw_indoors(figure, run, seconds):
    floor = figure.add_axes((0, 0.1, 1, 0.9))
    draw_floor(floor, run, seconds, (4.2, 18.2), (2.6, 13.1))
    for crate in run.scenario.obstacles:
        if seconds >= crate.appears:
            corner = crate.x - crate.size / 2, crate.y - crate.size / 2
            floor.add_patch(Rectangle(corner, crate.size, crate.size, color="saddlebrown"))

    camera = figure.add_axes((0.55, 0.12, 0.43, 0.5), xticks=[], yticks=[])
    camera.imshow(run.image_at("/first/camera/image_raw", seconds))
    camera.spines[:].set(color=COLOURS[1], linewidth=3)
    return "Two robots follow the orange one. Inset: the blue one's camera"


def draw_office(figure, run, seconds):
    floor = figure.add_axes((0, 0.1, 1, 0.9))
    draw_floor(floor, run, seconds, (0, 20), (0, 15), enlarged=1.6)
    for name, (x, y) in run.scenario.places.items():
        floor.plot(x, y, "x", color="grey")
        floor.text(x, y + 0.35, name, ha="center", fontsize=8, color="dimgrey")
    if seconds < run.seconds:
        return "Three robots search ten places for a target, and cannot talk"
    [finder] = [name for name, done in run.result["actions"].items() if done[-1] == "report"]
    x, y = run.result["paths"][finder][-1]
    floor.plot(x + 0.8, y, "*", color="gold", markeredgecolor="black", markersize=16)
    return run.result["reason"].capitalize()


def animate(run, draw, speed_up, out):
    frames = []
    for seconds in [*np.arange(0, run.seconds, speed_up / FRAMES_A_SECOND), run.seconds]:
        figure = Figure((4.8, 4.0), dpi=100)
        figure.text(0.5, 0.055, draw(figure, run, seconds), ha="center", fontsize=9)
        clock = f"{seconds:.0f} s, simulated, at {speed_up} times real speed"
        figure.text(0.5, 0.012, clock, ha="center", fontsize=8, color="dimgrey")
        pixels, size = FigureCanvasAgg(figure).print_to_buffer()
        frames.append(Image.frombytes("RGBA", size, pixels).convert("RGB"))
    milliseconds = [1000 // FRAMES_A_SECOND] * (len(frames) - 1) + [round(1000 * PAUSE_AT_END)]
    first, *rest = frames
    small = {"quality": 50, "minimize_size": True}
    first.save(out, save_all=True, append_images=rest, duration=milliseconds, **small)


if __name__ == "__main__":
    folder = Path(sys.argv[1] if sys.argv[1:] else "runs/pictures")
    folder.mkdir(parents=True, exist_ok=True)
    animate(Run("indoors", folder), draw_indoors, 8, HERE / "indoors.webp")
    animate(Run("office", folder), draw_office, 4, HERE / "office.webp")
