"""The live page in headless Chromium. Its tests share one tab, and the first ones share a run."""

import re
import signal
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest
import viser
from playwright.sync_api import expect
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

from bag_support import read_bag, steps_of
from emulators.ros_robot import RosRobot
from support import PATIENCE, Process, tandem_json, wait_for
from tandem import settings
from tandem.nodes.base import TandemNode
from tandem.nodes.context import destroy, ros_context
from tandem.nodes.watching import verdict
from tandem.safety.stop_file import StopFile, keep_stop
from tandem.scenarios.result import Result
from tandem.view.address import free_address
from tandem.view.plots import GAP
from view.browser import DESKTOP, PHONE, labels, plot, robots_in_sight, url_of, visit

FOLLOW = "run", "follow", "--backend", "kinematic", "--view", "--set", "report=false"


def says(page, pattern):
    expect(page.locator("#tandem").get_by_role("status")).to_contain_text(re.compile(pattern))


def stop_button(page):
    return page.get_by_role("button", name="Stop the robots")


def viewer_of(run):
    children = psutil.Process(run.popen.pid).children()
    [viewer] = [child for child in children if "aside" in " ".join(child.cmdline())]
    return viewer


@contextmanager
def frozen(process):
    process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        process.send_signal(signal.SIGCONT)


class TestASimulation:
    @pytest.fixture(scope="class")
    def state(self, tmp_path_factory):
        return str(tmp_path_factory.mktemp("state"))

    @pytest.fixture(scope="class")
    def run(self, page, state, tmp_path_factory):
        file = tmp_path_factory.mktemp("run") / "corridor.yaml"
        settings.write_yaml(file, {"task": "follow", "backend": "kinematic", "seconds": 0})
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("XDG_STATE_HOME", state)
            process = Process("tandem", "run", file, "--view", "--listen", 0, "--speed", 0.5)
        with process:
            visit(page, process)
            yield process

    @pytest.fixture(autouse=True)
    def _live(self, page, run, state, _own_state_folder, monkeypatch):
        monkeypatch.setenv("XDG_STATE_HOME", state)
        keep_stop(False)
        says(page, "Live")

    def test_it_has_its_scenarios_name_and_shows_robots_plots_and_cameras(self, page):
        expect(page).to_have_title("corridor on kinematic")
        expect(page.get_by_text(re.compile(r"What follower sees: 0\.1\d\d m"))).to_be_visible()
        wait_for(lambda: labels(page) == ["follower", "leader"] and plot(page, GAP)["ink"] > 20)
        assert not page.get_by_role("button", name=re.compile("release|share", re.I)).count()

    @pytest.mark.parametrize("size", [PHONE, DESKTOP])
    def test_no_panel_hides_a_robot_and_stop_is_large_and_stays_in_sight(self, size, page):
        page.set_viewport_size(size)
        wait_for(lambda: robots_in_sight(page, 2))
        page.get_by_text(GAP).evaluate("title => title.scrollIntoView()")
        expect(stop_button(page)).to_be_in_viewport(ratio=1)
        assert stop_button(page).bounding_box()["height"] >= 44

    def test_stop_is_confirmed_and_holds_only_this_run(self, page):
        stop_button(page).click()
        says(page, "Stopped. To go on, run: .*tandem stop --release")
        expect(page.get_by_text("stopped: held until")).to_be_visible()
        assert not StopFile().held

    def test_the_browser_notices_a_frozen_viewer_and_a_stop_that_it_did_not_take(self, page, run):
        with frozen(viewer_of(run)):
            says(page, r"No updates for \d+ s")
            stop_button(page).click()
            says(page, "The stop was not confirmed")
        says(page, "Stopped")

    def test_a_hung_simulation_is_named_with_the_age_of_all_that_it_sent(self, page, run):
        with frozen(run.popen):
            says(page, "The simulation has not advanced")
            expect(
                page.get_by_text(re.compile(r"follower sees: no frame for \d+ s"))
            ).to_be_visible()
            expect(page.get_by_text(re.compile(r"/simulator silent for \d+ s"))).to_be_visible()
            stop_button(page).click()
            says(page, "not confirmed by the simulator")
        says(page, "Stopped")

    def test_other_sites_are_turned_away(self, run):
        url, protocol = url_of(run).replace("http", "ws"), f"viser-v{viser.__version__}"
        with (
            connect(url, origin="http://site.test", subprotocols=[protocol], proxy=None) as socket,
            pytest.raises(ConnectionClosed, match="another site"),
        ):
            socket.recv(PATIENCE)

    def test_its_end_comes_with_the_verdict_and_the_cause(self, page, run):
        assert run.interrupt() == 130
        says(page, "The run has ended. No success: it was interrupted")
        expect(stop_button(page)).to_be_hidden()


def test_real_robots_confirm_a_stop_and_a_tab_that_was_left_open_joins_the_next_run(page, stack):
    _, port = free_address("0")
    with Process("tandem", *FOLLOW, "--seconds", 0, "--speed", 0.2, "--listen", port) as run:
        visit(page, run)
        says(page, "Live")
        run.popen.kill()
        says(page, "The run has ended with no result: its process was killed")
    # Each WebSocket that fails makes the browser slower to open the next.
    sockets = []
    page.on("websocket", lambda socket: sockets.append(socket))
    for _ in range(3):
        page.wait_for_event("requestfailed")
    assert not sockets

    stack.enter_context(RosRobot("follower"))
    words = "run", "follow", "--backend", "external", "--view", "--listen", port
    with Process("tandem", *words, "--record", "false", "--set", "report=false") as run:
        url_of(run)
        expect(page).to_have_title("follow on external")
        expect(page.get_by_text("/follower/guard").first).to_be_visible()
        stop_button(page).click()
        wait_for(lambda: StopFile().held)
        assert tandem_json("stop", "--release")["held"] is False  # straight away
        stop_button(page).click()
        says(page, "Stopped. To go on")
        assert run.interrupt() == 0
    assert StopFile().held


def test_a_frozen_viewer_does_not_hold_the_run_up():
    words = "--listen", 0, "--seconds", 10, "--speed", 10, "--record", "run.mcap"
    with Process("tandem", *FOLLOW, *words) as run:
        wait_for(lambda: "recording to" in run.log)
        viewer = viewer_of(run)
        viewer.send_signal(signal.SIGSTOP)
        assert run.wait() == 0
        assert not viewer.is_running()
    assert len(steps_of(read_bag(Path("run.mcap"))["/recorded/follower/cmd_vel"])) == 200


def test_in_a_process_of_its_own_it_takes_the_verdict_from_the_node_that_ended_the_run(page):
    with Process.node("viewer", listen="0") as viewer, ros_context([]) as context:
        judge = TandemNode("navigator", settings.Settings, context=context)
        visit(page, viewer)
        wait_for(judge._diagnostics.get_subscription_count)
        verdict.publish(judge, Result(success=False, reason="a robot hit a wall"))
        says(page, "/navigator")
        assert viewer.interrupt() == 0
        says(page, "^The run has ended. No success: a robot hit a wall")
        destroy(judge)
