"""Reading the page as a person sees it."""

import io
import re

import numpy as np
from PIL import Image

from support import wait_for
from tandem.view.colours import robot_colour

DESKTOP = {"width": 1280, "height": 800}
PHONE = {"width": 390, "height": 844}


def url_of(process):
    pattern = r"http://127\.0\.0\.1:\d+"
    return wait_for(lambda: re.search(pattern, process.log), explain=lambda: process.log)[0]


def visit(page, process):
    """The scene is drawn coarsely, and the notice that there is no GPU is closed."""
    page.goto(f"{url_of(process)}/?fixedDpr=0.5")
    page.get_by_role("alert").get_by_role("button").dispatch_event("click")


def pixels(page, box=None):
    shot = page.screenshot(clip=box)
    return np.array(Image.open(io.BytesIO(shot)).convert("HSV"), int)


def robots_in_sight(page, count):
    """Whether each one's colour shows in the scene, and none is cut off at its edge."""
    hue, saturation, _ = pixels(page, page.locator("canvas[data-engine]").bounding_box()).T
    for index in range(count):
        rgb = tuple(round(255 * part) for part in robot_colour(index))
        own, *_ = Image.new("RGB", (1, 1), rgb).convert("HSV").getpixel((0, 0))
        shown = (abs(hue - own) < 8) & (saturation > 90)
        if shown.sum() < 30 or shown.sum() > shown[4:-4, 4:-4].sum():
            return False
    return True


def scene(page):
    """What the browser has in its scene: each node's type, its props and its position."""
    return page.evaluate("""() => Object.entries(__viserSceneTree.getState())
        .filter(([name]) => name.startsWith("/shape"))
        .map(([name, { message }]) => ({
            ...message.props,
            type: message.type,
            vertices: Array.from(message.props.vertices ?? []),
            position: __viserMutable.nodeRefFromName[name]?.position.toArray(),
        }))""")


def labels(page):
    return sorted(node["text"] for node in scene(page) if "text" in node)


def plot(page, title):
    """Its columns, how many pixels of line it has drawn, and its y axis's labels and width."""
    return page.evaluate(
        """(title) => {
        const chart = Object.values(__viserTestpoints.uplots ?? {}).map((one) => one.chart)
            .find((one) => one.root.querySelector(".u-title").textContent === title);
        if (!chart?.ctx.canvas.width) return { columns: [[], []], ink: 0 };
        const { width, height } = chart.ctx.canvas;
        const { data } = chart.ctx.getImageData(0, 0, width, height);
        let ink = 0;
        for (let i = 0; i < data.length; i += 4) ink += Math.abs(data[i] - data[i + 2]) > 60;
        const axis = chart.axes[1];
        chart.ctx.font = axis.font[0];
        const widths = (axis._values ?? []).map((text) => chart.ctx.measureText(text).width);
        return {
            columns: chart.data.map((column) => Array.from(column)),
            ink,
            ticks: axis._values,
            spare: axis._size - axis.ticks.size - axis.gap - Math.max(...widths),
        };
    }""",
        title,
    )
