"""Which checks a scenario needs."""

import time
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from geometry_msgs.msg import Twist, TwistStamped
from nav_msgs.msg import Odometry
from rclpy.node import Node

from tandem.errors import TandemError
from tandem.nodes.context import DISCOVERY, lone_node, spin_for
from tandem.nodes.doctor import links, localisation, wiring
from tandem.nodes.doctor.computer import check_computer
from tandem.nodes.doctor.finding import Finding
from tandem.nodes.doctor.footage import Footage, check_camera, check_overhead, film
from tandem.nodes.doctor.lidar import Leader, LidarCheck
from tandem.nodes.doctor.wiring import Topic
from tandem.nodes.drivers.placement import why_guard_is_misplaced
from tandem.nodes.topics import RELIABLE, sensor_qos
from tandem.safety.stop_file import RELEASE, StopFile
from tandem.scenarios import graph
from tandem.scenarios.drivers import GUARDED, EpuckParameters, GuardParameters
from tandem.scenarios.follow.resolved import ResolvedFollow
from tandem.scenarios.loading import AnyScenario, resolve
from tandem.scenarios.resolved import Resolved
from tandem.scenarios.schema import Robot
from tandem.util.interrupts import ends_at_once
from tandem.vision.arena import read_arena
from tandem.vision.calibration import Calibration, read_calibration

OVERHEAD = "overhead"


@ends_at_once()
def examine(scenario: AnyScenario, seconds: float, frames: Path | None) -> list[Finding]:
    """Watch for `seconds`, and save what each camera saw under `frames`, if given."""
    try:
        resolved = resolve(scenario).prepared(solve=False)
        count = len(graph.nodes_for(resolved, default_speed=1.0))
        found = [Finding("scenario", True, f"{scenario.task} on {scenario.backend}, {count} nodes")]
        if isinstance(resolved, ResolvedFollow) and not resolved.scenario.training:
            found.append(check_computer(resolved))
    except TandemError as error:
        found = [Finding("scenario", False, str(error))]
    if StopFile().held:
        found.append(Finding("stop", True, f"an earlier `tandem stop` holds, until {RELEASE}"))
    if scenario.backend == "coppeliasim":
        found.append(links.check_coppeliasim(scenario.coppeliasim))
    if scenario.has_simulator:
        return found
    cameras: dict[str, Footage] = {}
    with lone_node("tandem_doctor") as node:
        try:
            examination = _Examination(node, scenario, resolve(scenario))
            cameras = examination.cameras
            found.extend(examination.run(seconds))
        except TandemError as error:  # a faulty file, which the first finding may have named
            if str(error) != found[0].text:
                found.append(Finding("scenario", False, str(error)))
    if frames:
        for name, footage in cameras.items():
            footage.save(frames / name)
    return found


class _Examination:
    def __init__(self, node: Node, scenario: AnyScenario, resolved: Resolved) -> None:
        self._node = node
        self._scenario = scenario
        self._resolved = resolved
        self._drivers = resolved.drivers
        self._follow = resolved if isinstance(resolved, ResolvedFollow) else None
        self._followers = self._follow.scenario.members[1:] if self._follow else ()
        self.cameras: dict[str, Footage] = {}
        time.sleep(DISCOVERY)
        # A robot whose driver runs is judged by its topics: a second client would disturb it.
        self._linked = {
            name: driver
            for name, driver in self._drivers.items()
            if not (isinstance(driver, GuardParameters) or node.count_publishers(f"/{name}/odom"))
        }
        """The robots that the doctor connects to itself."""
        self._topics = [one for robot, _ in resolved.commanded for one in self._topics_of(robot)]

    def run(self, seconds: float) -> Iterator[Finding]:
        node = self._node
        commanded = self._resolved.commanded
        lidars = {
            robot.name: LidarCheck(node, robot.name, robot.topic(robot.scan_topic), body)
            for robot, body in commanded
            if body.lidar
        }
        command_topics = [self._command_topic(robot) for robot, _ in commanded]
        commands = {name: wiring.listen_for_commands(node, name) for name in command_topics}
        localisations = localisation.checks_for(node, self._resolved)
        yield from self._watch(seconds)
        if self._scenario.real and node.count_publishers("/clock"):
            mend = (
                "end that, give it another ROS_DOMAIN_ID, or for its robots say `simulated: true`"
            )
            yield Finding("/clock", False, f"a simulator publishes it; {mend}")
        for topic in self._topics:
            yield from wiring.check_topic(node, topic)
        for name, heard in commands.items():
            yield from wiring.check_senders(node, name, heard)
        yield from self._check_guards()
        for name, lidar in lidars.items():
            yield from lidar.findings(self._scenario.real, self._leader_of(name))
        for check in localisations:
            yield from check.findings()
        yield from self._check_cameras()

    def _watch(self, seconds: float) -> Iterator[Finding]:
        """Every link and every camera, all at once."""
        follow = self._follow
        on_line = follow.team.robots[0] if follow and follow.guide == "line" else None
        with ThreadPoolExecutor(len(self._linked) + 1) as pool:
            probes = {
                name: pool.submit(links.check_link, name, driver, seconds, name == on_line)
                for name, driver in self._linked.items()
            }
            for robot in self._followers:
                built_in = isinstance(self._linked.get(robot.name), EpuckParameters)
                if robot.camera_topic or not built_in:
                    self._topics.append(
                        images := wiring.image_topic(robot.images, robot.compressed)
                    )
                    self.cameras[robot.name] = wiring.listen(self._node, images)
            filming = self._start_overhead(pool, seconds)
            spin_for(self._node, seconds)
        for name, probe in probes.items():
            found, footage = probe.result()
            yield from found
            if footage:
                self.cameras.setdefault(name, footage)
        if filming:
            self.cameras[OVERHEAD] = filming.result()

    def _start_overhead(self, pool: ThreadPoolExecutor, seconds: float) -> Future[Footage] | None:
        if not (tracker := self._scenario.tracker):
            return None
        images = wiring.image_topic("/overhead/image_raw", tracker.compressed)
        if tracker.source and not self._node.count_publishers(images.name):
            return pool.submit(film, tracker.source, _lens_from(tracker.calibration), seconds)
        self.cameras[OVERHEAD] = wiring.listen(self._node, images)
        self._topics.append(images)
        return None

    def _command_topic(self, robot: Robot) -> str:
        """That of the robot's own driver."""
        driver = self._drivers.get(robot.name)
        return driver.address if isinstance(driver, GuardParameters) else robot.topic("cmd_vel")

    def _topics_of(self, robot: Robot) -> Iterator[Topic]:
        driver_to_come = robot.name in self._linked
        if robot.remote and self._scenario.real and self._resolved.is_guarded(robot.name):
            mend = "start the guard on the robot's own computer, with the same ROS_DOMAIN_ID"
            yield Topic(robot.topic(GUARDED), TwistStamped, RELIABLE, mend_absence=mend)
        else:
            yield Topic(
                self._command_topic(robot),
                Twist if robot.twist else TwistStamped,
                RELIABLE,
                sensor_qos(False) if driver_to_come else None,
                f"set twist: {str(not robot.twist).lower()} for {robot.name} in the scenario",
            )
        if self._scenario.real or not self._follow:
            own = RELIABLE if driver_to_come else None
            mend = "start the robot's driver with the same ROS_DOMAIN_ID, or give its odom_topic"
            odom = robot.topic(robot.odom_topic)
            yield Topic(odom, Odometry, own, sensor_qos(False), mend_absence=mend)

    def _check_guards(self) -> Iterator[Finding]:
        for robot, _ in self._resolved.commanded:
            driver = self._drivers.get(robot.name)
            odom = robot.topic(robot.odom_topic)
            if isinstance(driver, GuardParameters) and (
                fault := why_guard_is_misplaced(self._node, robot.name, driver, odom)
            ):
                yield Finding(f"{robot.name}: guard", False, fault)

    def _leader_of(self, name: str) -> Leader | None:
        if not self._follow or name == self._follow.team.robots[0]:
            return None
        task = self._follow.team.tasks[self._follow.team.robots.index(name) - 1]
        return Leader(task.formation.goal, task.leader_robot.outer_radius)

    def _check_cameras(self) -> Iterator[Finding]:
        policies = self._follow.policies if self._follow else []
        for robot, follower in zip(self._followers, policies, strict=True):
            if footage := self.cameras.get(robot.name):
                from_driver = isinstance(self._drivers.get(robot.name), EpuckParameters)
                if self._scenario.real and not from_driver:
                    footage.lens = _lens_from(robot.calibration) or footage.lens
                yield from check_camera(robot.name, footage, follower.task, follower.policy)
        if tracker := self._scenario.tracker:
            footage = self.cameras[OVERHEAD]
            default = self._resolved.default_arena
            footage.lens = _lens_from(tracker.calibration) or footage.lens
            arena = read_arena(Path(tracker.arena)) if tracker.arena else default
            names = [marker.name for marker in default.robots]
            yield from check_overhead(footage, arena, names, tracker.rectified)


def _lens_from(file: str | None) -> Calibration | None:
    return read_calibration(Path(file).expanduser()) if file else None
