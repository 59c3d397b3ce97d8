"""Which checks a scenario needs."""

import time
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from geometry_msgs.msg import Twist, TwistStamped
from nav_msgs.msg import Odometry
from rclpy.node import Node

from tandem.errors import TandemError
from tandem.nodes.doctor import links, wiring
from tandem.nodes.doctor.finding import Finding
from tandem.nodes.doctor.footage import Footage, check_camera, check_overhead, film
from tandem.nodes.doctor.wiring import Topic
from tandem.nodes.process.context import DISCOVERY, lone_node, spin_for
from tandem.nodes.topics import RELIABLE, sensor_qos
from tandem.safety.stop_file import RELEASE, StopFile
from tandem.scenarios import graph
from tandem.scenarios.drivers import EpuckParameters, GuardParameters
from tandem.scenarios.grid import GridScenario
from tandem.scenarios.hardware import Drivers
from tandem.scenarios.loading import AnyScenario
from tandem.scenarios.prepare import Cast, Following, cast_of, prepare
from tandem.util.interrupts import ends_at_once
from tandem.vision.arena import read_arena
from tandem.vision.calibration import Calibration, read_calibration

OVERHEAD = "overhead"


@ends_at_once()
def examine(scenario: AnyScenario, seconds: float, frames: Path | None) -> list[Finding]:
    """Watch for `seconds`, and save what each camera saw under `frames`, if given."""
    try:
        count = len(graph.nodes_for(prepare(cast_of(scenario), solve=False), default_speed=1.0))
        found = [Finding("scenario", True, f"{scenario.task} on {scenario.backend}, {count} nodes")]
    except TandemError as error:
        found = [Finding("scenario", False, str(error))]
    if StopFile().held:
        found.append(Finding("stop", True, f"an earlier `tandem stop` holds, until {RELEASE}"))
    if scenario.backend == "coppeliasim":
        found.append(links.check_coppeliasim(scenario.coppeliasim))
    if scenario.simulated:
        return found
    with lone_node("tandem_doctor") as node:
        examination = _Examination(node, seconds)
        try:
            examination.run(cast_of(scenario))
        except TandemError as error:  # a faulty file, which the first finding may have named
            if str(error) != found[0].text:
                found.append(Finding("scenario", False, str(error)))
    for name, footage in examination.cameras.items():
        if frames:
            footage.save(frames / name)
    return found + examination.found


class _Examination:
    def __init__(self, node: Node, seconds: float) -> None:
        self._node, self._seconds = node, seconds
        self.cameras: dict[str, Footage] = {}
        self.found: list[Finding] = []

    def run(self, cast: Cast) -> None:
        self._scenario, self._drivers = cast.scenario, cast.drivers
        self._follow = follow = cast if isinstance(cast, Following) else None
        self._followers = follow.scenario.members[1:] if follow else ()
        node, real = self._node, self._scenario.backend == "hardware"
        drivers = {n: d for n, d in self._drivers.items() if not isinstance(d, GuardParameters)}
        time.sleep(DISCOVERY)
        # A robot whose driver runs is judged by its topics: a second client would disturb it.
        ours = {n: d for n, d in drivers.items() if not node.count_publishers(f"/{n}/odom")}
        topics = list(self._topics(set(ours)))
        self._watch(ours, topics)
        if real and node.count_publishers("/clock"):
            mend = "a simulator publishes it; end that, or give it another ROS_DOMAIN_ID"
            self.found.append(Finding("/clock", False, mend))
        self.found += [one for topic in topics for one in wiring.check_topic(node, topic)]
        for robot, brain in zip(self._followers, follow.brains if follow else (), strict=True):
            if footage := self.cameras.get(robot.name):
                if real and not isinstance(self._drivers.get(robot.name), EpuckParameters):
                    footage.lens = _lens_from(robot.calibration) or footage.lens
                self.found += check_camera(robot.name, footage, brain.task, brain.policy)
        if tracker := self._scenario.tracker:
            footage, usual = self.cameras[OVERHEAD], cast.usual_arena
            footage.lens = _lens_from(tracker.calibration) or footage.lens
            arena = read_arena(Path(tracker.arena)) if tracker.arena else usual
            names = [marker.name for marker in usual.robots]
            self.found += check_overhead(footage, arena, names, tracker.rectified)

    def _watch(self, ours: Drivers, topics: list[Topic]) -> None:
        """Every link and every camera, all at once. Adds the cameras' topics to `topics`."""
        follow = self._follow
        on_line = follow.team.robots[0] if follow and follow.guide == "line" else None
        with ThreadPoolExecutor(len(ours) + 1) as pool:
            probes = {
                name: pool.submit(links.check_link, name, driver, self._seconds, name == on_line)
                for name, driver in ours.items()
            }
            for robot in self._followers:
                if robot.camera_topic or not isinstance(ours.get(robot.name), EpuckParameters):
                    topics.append(images := wiring.image_topic(robot.images, robot.compressed))
                    self.cameras[robot.name] = wiring.listen(self._node, images)
            filming = self._start_overhead(pool, topics)
            spin_for(self._node, self._seconds)
        for name, probe in probes.items():
            found, footage = probe.result()
            self.found += found
            if footage:
                self.cameras.setdefault(name, footage)
        if filming:
            self.cameras[OVERHEAD] = filming.result()

    def _topics(self, ours: set[str]) -> Iterator[Topic]:
        """`ours` are the robots whose drivers the scenario will start."""
        scenario = self._scenario
        watched = scenario.backend == "hardware" or isinstance(scenario, GridScenario)
        for robot in scenario.members[0 if watched else 1 :]:
            own = RELIABLE if robot.name in ours else None
            mend = f"set twist: {str(not robot.twist).lower()} for {robot.name} in the scenario"
            kind = Twist if robot.twist else TwistStamped
            driver = self._drivers.get(robot.name)
            commands = (
                driver.address if isinstance(driver, GuardParameters) else f"/{robot.name}/cmd_vel"
            )
            yield Topic(commands, kind, RELIABLE, own and sensor_qos(False), mend)
            if watched:
                yield Topic(f"/{robot.name}/odom", Odometry, own, sensor_qos(False))

    def _start_overhead(self, pool: ThreadPoolExecutor, topics: list[Topic]) -> Future | None:
        tracker = self._scenario.tracker
        images = wiring.image_topic("/overhead/image_raw", bool(tracker and tracker.compressed))
        if tracker and tracker.source and not self._node.count_publishers(images.name):
            return pool.submit(film, tracker.source, _lens_from(tracker.calibration), self._seconds)
        if tracker:
            self.cameras[OVERHEAD] = wiring.listen(self._node, images)
            topics.append(images)
        return None


def _lens_from(file: str | None) -> Calibration | None:
    return read_calibration(Path(file).expanduser()) if file else None
