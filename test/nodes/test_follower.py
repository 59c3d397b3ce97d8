"""The follower's side of the graph, fed by a camera that the test plays."""

import math
import time

import numpy as np
import pytest
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from geometry_msgs.msg import PoseStamped, Twist, TwistStamped
from rclpy.qos import ReliabilityPolicy
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import Bool

from follow_support import simulated
from support import Process
from tandem.errors import TandemError
from tandem.follow.task.definition import Task
from tandem.nodes.base import STANDING
from tandem.nodes.images import to_camera_info, to_image
from tandem.nodes.messages import stamp_of, to_header, to_time
from tandem.nodes.topics import LATCHED
from tandem.vision.calibration import Calibration
from tandem.vision.camera import Camera

POLICY = "/follower/follow_policy"
WEBCAM = Camera(width=320, height=240, fov_deg=62)


class Player:
    def __init__(self, bench, camera=WEBCAM, period=0.05, kind=TwistStamped):
        self._bench, self._period, self.stamp = bench, round(period * 1e9), 10**12
        self._world = simulated("kinematic", Task(camera=camera))
        self._info = to_camera_info(Calibration.of(camera))
        self.commands = bench.listen(kind, "/follower/cmd_vel")
        self._infos = bench.publisher(CameraInfo, "/follower/camera/camera_info")
        self._images = bench.publisher(Image, "/follower/camera/image_raw")
        self._clock = bench.probe.create_publisher(Clock, "/clock", 1)
        self._sent_at, self._grain = 0, np.random.default_rng(0)
        self.spoil, self.behind = np.asarray, 0

    def tick(self):
        self._clock.publish(Clock(clock=to_time(self.stamp)))

    def send(self, gap=0.19):
        self.stamp, self._sent_at = self.stamp + self._period, time.monotonic()
        sway = 0.006 * math.sin(self.stamp / self._period)  # or the camera would seem frozen
        self._world.place(0, np.array([gap, sway, 0]))
        self.tick()
        self._infos.publish(self._info)
        pixels = self._grain.normal(self._world.render(1), 2).clip(0, 255).astype(np.uint8)
        stamp = self.stamp - self.behind
        self._images.publish(to_image(to_header(stamp, "camera"), self.spoil(pixels)))

    def stream(self):
        if time.monotonic() - self._sent_at > 0.05:
            self.send()

    def connect(self):
        self._bench.until(lambda: self.commands, self.stream)
        return self

    def answer(self, gap=0.19):
        """The speed commanded for one more frame."""
        self.send(gap)
        [*_, command] = self._bench.until(
            lambda: [c for c in self.commands if stamp_of(c.header) == self.stamp - self.behind]
        )
        return command.twist.linear.x


@pytest.fixture
def follower(bench):
    bench.start("follow_policy", "follower", source="camera")
    return bench


def test_each_frame_gets_one_command_with_its_stamp(follower):
    player = Player(follower).connect()
    assert [player.answer(0.19) for _ in range(5)][-1] > 0
    assert [player.answer(0.12) for _ in range(5)][-1] < 0
    stamps = [stamp for c in player.commands if (stamp := stamp_of(c.header))]
    assert stamps == sorted(set(stamps))


def test_it_says_when_the_leader_is_gone_and_carries_on_when_it_is_back(follower):
    player = Player(follower).connect()
    assert [player.answer(-0.5) for _ in range(3)][-1] == 0
    follower.until(
        lambda: "no leader" in follower.statuses().get(POLICY, ""), lambda: player.answer(-0.5)
    )
    assert [player.answer() for _ in range(4)][-1] > 0


def test_leader_pose_comes_with_each_frame_that_shows_the_leader(follower):
    poses = follower.listen(PoseStamped, "/follower/leader_pose")
    player = Player(follower).connect()
    follower.until(lambda: poses, player.answer)
    player.answer(0.21)
    follower.until(lambda: stamp_of(poses[-1].header) == player.stamp)
    assert poses[-1].header.frame_id == "follower/base_link"
    assert (poses[-1].pose.position.x, poses[-1].pose.position.y) == pytest.approx(
        (0.21, 0), abs=0.01
    )
    count = len(poses)
    assert [player.answer(-0.5) for _ in range(3)] == [0, 0, 0]
    assert len(poses) == count


@pytest.mark.parametrize("cause", ["blank", "frozen", "stale"])
def test_it_stands_and_says_why_while_it_is_blind(follower, cause):
    player, kept = Player(follower).connect(), []
    follower.until(lambda: player.answer() > 0)
    if cause == "stale":
        player.stamp, player.behind = player.stamp + 10**9, 10**9
    else:
        player.spoil = (
            np.zeros_like if cause == "blank" else lambda one: kept.append(one) or kept[0]
        )
    assert not any([player.answer() for _ in range(15)][10:])
    follower.until(lambda: cause in follower.statuses()[POLICY], player.answer)
    player.spoil, player.behind = np.asarray, 0
    assert [player.answer() for _ in range(2)][-1] > 0


def test_commands_that_its_driver_withheld_do_not_make_the_image_frozen(follower):
    player, kept = Player(follower).connect(), []
    player.spoil = lambda one: kept.append(one) or kept[0]
    diagnostics = follower.publisher(DiagnosticArray, "/diagnostics")
    follower.until(lambda: "frozen" in follower.statuses().get(POLICY, ""), player.answer)
    status = DiagnosticStatus(name="/follower/guard", hardware_id="follower", values=[STANDING])
    standing = DiagnosticArray(status=[status])
    follower.until(lambda: player.answer() > 0, lambda: diagnostics.publish(standing))
    assert all(player.answer() > 0 for _ in range(15))
    status.values = []
    diagnostics.publish(DiagnosticArray(status=[status]))
    follower.until(lambda: player.answer() == 0)


def test_a_faster_camera_is_thinned(follower):
    player = Player(follower, period=1 / 60).connect()

    def stamps():
        return [stamp for command in player.commands if (stamp := stamp_of(command.header))]

    follower.until(
        lambda: len(stamps()) > 25, lambda: (player.send(), [follower.spin() for _ in range(12)])
    )
    assert np.median(np.diff(stamps())) == pytest.approx(50e6, rel=0.01)
    assert any(command.twist.linear.x > 0 for command in player.commands[-5:])


def test_stop_holds_it_until_released(follower):
    player, stop = Player(follower).connect(), follower.publisher(Bool, "/stop", LATCHED)
    stop.publish(Bool(data=True))
    follower.until(lambda: player.answer() == 0)
    assert not any(player.answer() for _ in range(5))
    stop.publish(Bool(data=False))
    follower.until(lambda: player.answer() > 0)


def test_large_images_are_taken_reliable(bench):
    bench.start("preprocess", "follower")
    infos = bench.publisher(CameraInfo, "/follower/camera/camera_info")
    images = bench.publisher(Image, "/follower/camera/image_raw")
    stacks = bench.listen(Image, "/follower/camera/stack")

    def send():
        infos.publish(to_camera_info(Calibration.of(WEBCAM).resized(640, 480)))
        images.publish(to_image(to_header(time.time_ns(), ""), np.zeros((480, 640), np.uint8)))
        bench.spin()

    def asked():
        found = bench.probe.get_subscriptions_info_by_topic(images.topic_name)
        return [subscription.qos_profile.reliability for subscription in found]

    bench.until(lambda: asked() == [ReliabilityPolicy.RELIABLE], send)
    stacks.clear()
    bench.until(lambda: stacks, send)


def test_a_camera_that_is_too_narrow_is_refused(follower):
    with pytest.raises(TandemError, match=r"image_raw.*37\.6 x.*45\.0 x.*--calibration"):
        Player(follower, Camera(width=160, height=120, fov_deg=37.6)).connect()


def test_a_slower_camera_is_refused_and_the_robot_stopped(follower):
    player = Player(follower, period=0.1)
    with pytest.raises(TandemError, match=r"100 ms.*50 ms.*--frame-rate 10"):
        follower.until(lambda: False, player.stream)
    follower.until(lambda: player.commands[-1].twist == Twist())


def test_its_stacks_may_come_from_another_process(bench):
    bench.start("follow_policy", "follower")
    with Process.node("preprocess", "follower"):
        player = Player(bench).connect()
        bench.until(lambda: player.commands[-1].twist.linear.x > 0, player.stream)


def test_the_switch_gives_twist(bench):
    bench.start("preprocess", "follower")
    bench.start("follow_policy", "follower", twist=True)
    player = Player(bench, kind=Twist).connect()
    bench.until(lambda: player.commands[-1].linear.x > 0, player.stream)


def test_a_misspelt_parameter_is_refused(bench):
    with pytest.raises(TandemError, match="unknown key 'polcy'; did you mean 'policy'"):
        bench.start("follow_policy", polcy="top")


def test_external_stops_in_silence_resumes_and_ends_with_a_zero(bench):
    words = "--backend", "external", "--set", "simulated=true", "--set", "report=false"
    with Process("tandem", "run", "follow", *words) as run:
        player = Player(bench).connect()
        bench.until(lambda: player.answer() > 0)
        bench.until(lambda: player.commands[-1].twist == Twist())
        bench.until(lambda: "no frames on /follower/camera/image_raw" in run.log)
        bench.until(lambda: player.answer() > 0)
        assert run.interrupt() == 0
        bench.until(lambda: player.commands[-1].twist == Twist())


def test_behind_a_slow_simulator_it_keeps_time_by_the_clock(bench):
    bench.start("follow_policy", "follower", source="camera", use_sim_time=True)
    player = Player(bench).connect()
    bench.until(lambda: player.answer() > 0 and bench.probe.count_subscribers("/clock") > 1)
    player.answer()
    player.commands.clear()
    for _ in range(2):
        later = time.monotonic() + 0.6
        bench.until(lambda later=later: time.monotonic() > later, player.tick)
        assert player.answer() > 0
    assert len(player.commands) == 2
    player.stamp += 10**9
    bench.until(lambda: player.commands[-1].twist == Twist(), player.tick)
