"""The page in headless Chromium."""

import io
import re
import shutil
import signal

import numpy as np
import psutil
import pytest
import viser
from PIL import Image
from playwright.sync_api import expect, sync_playwright
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

from bag_support import START, header, image, new, read_bag, steps_of, write_bag
from support import PATIENCE, Process, wait_for
from tandem.safety.stop_file import StopFile, keep_stop

FLAGS = "--use-angle=swiftshader", "--enable-unsafe-swiftshader", "--disable-background-networking"
RUN = "run", "follow", "--backend", "kinematic", "--view", "--listen", 0
MARKUP = '<img src=x onerror="document.title=1"> {1 + 1}'


@pytest.fixture(autouse=True)
def _no_desktop(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for variable in "DISPLAY", "WAYLAND_DISPLAY", "BROWSER":
        monkeypatch.delenv(variable, raising=False)


@pytest.fixture
def page():
    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("Chromium is not installed")
    expect.set_options(timeout=1000 * PATIENCE)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=FLAGS)
        page, asked = browser.new_page(viewport={"width": 1100, "height": 600}), []
        page.set_default_timeout(1000 * PATIENCE)
        page.on("request", lambda request: asked.append(request.url))
        yield page
        browser.close()
    assert not [url for url in asked if re.match(r"https?://(?!127\.0\.0\.1:)", url)]


def url_of(process):
    found = wait_for(
        lambda: re.search(r"http://127\.0\.0\.1:\d+", process.log), explain=lambda: process.log
    )
    return found[0]


def pixels(target):
    return np.array(Image.open(io.BytesIO(target.screenshot())).convert("RGB"), int)


def has_both_robots(page):
    """The leader's blue and the follower's orange, between the panels."""
    red, _, blue = pixels(page)[:, 345:-345].reshape(-1, 3).T
    return (blue - red > 70).sum() > 100 and (red - blue > 100).sum() > 100


def test_a_live_run_is_shown_and_stopped_from_the_page(page):
    with Process("tandem", *RUN, "--seconds", 0) as run:
        page.goto(url_of(run))
        for text in "following the path", "What follower sees", "Gap error (mm)":
            expect(page.get_by_text(text)).to_be_visible()
        page.get_by_role("alert").get_by_role("button").click()  # of software rendering
        wait_for(lambda: has_both_robots(page))
        assert not page.get_by_role("button", name=re.compile("release|share", re.I)).count()
        page.get_by_role("button", name="Stop the robots").click()
        expect(page.get_by_text("stopped: held until")).to_be_visible()
        assert not StopFile().held  # a simulation's stop ends with it
        keep_stop(False)
        expect(page.get_by_text("following the path")).to_be_visible()
        assert run.interrupt() == 130


def test_a_bag_is_played_with_a_slider_and_its_text_stays_text(page, tmp_path):
    status = new("diagnostic_msgs/DiagnosticStatus", 2, "/node", MARKUP, "", [])
    greys = [np.full((30, 40), 20 * step, np.uint8) for step in range(11)]
    topics = {"/cam/image_raw": [image(START, grey) for grey in greys]}
    topics["/diagnostics"] = [new("diagnostic_msgs/DiagnosticArray", header(START), [status])]
    bag = write_bag(tmp_path / "bag", topics, "SQLITE3", period=1)
    with Process("tandem", "view", bag, "--listen", 0) as view:
        page.goto(url_of(view))
        expect(page.get_by_text(MARKUP)).to_be_visible()
        box, shown = page.get_by_role("textbox").first, page.locator("img[src^='blob:']")
        playing = page.get_by_role("checkbox").first
        # While it plays, the box changes under whoever types in it.
        wait_for(lambda: not playing.is_checked(), lambda: box.fill("0.5"))
        for seconds in 8, 3:
            box.fill(str(seconds))
            wait_for(lambda: abs(np.median(pixels(shown)) - 20 * seconds) < 3)  # noqa: B023
        maps = psutil.Process(view.popen.pid).memory_maps()
        assert not [one.path for one in maps if "rclpy" in one.path or "rmw" in one.path]
        assert view.interrupt() == 0


def test_a_frozen_viewer_does_not_hold_the_run_up_and_other_sites_are_turned_away(tmp_path):
    with Process("tandem", *RUN, "--seconds", 20, "--speed", 10, "--record", "run.mcap") as run:
        url, protocol = url_of(run).replace("http", "ws"), f"viser-v{viser.__version__}"
        with (
            connect(url, origin="http://site.test", subprotocols=[protocol], proxy=None) as socket,
            pytest.raises(ConnectionClosed, match="another site"),
        ):
            socket.recv(PATIENCE)
        wait_for(lambda: "recording to" in run.log)
        [viewer] = psutil.Process(run.popen.pid).children()
        viewer.send_signal(signal.SIGSTOP)
        assert run.wait() == 0
        assert not viewer.is_running()
    assert len(steps_of(read_bag(tmp_path / "run.mcap")["/recorded/follower/cmd_vel"])) == 400


def test_without_a_simulator_the_button_is_tandem_stop(page):
    with Process(
        "tandem",
        "run",
        "follow",
        "--backend",
        "external",
        "--set",
        "simulated=true",
        "--view",
        "--listen",
        0,
    ) as run:
        page.goto(url_of(run))
        page.get_by_role("button", name="Stop the robots").click()
        wait_for(lambda: StopFile().held)
        page.close()
        assert (
            wait_for(lambda: re.search("Heard by (.*)", run.log))[1] == "/follower/follow_policy."
        )
        assert run.interrupt() == 0
    assert StopFile().held
