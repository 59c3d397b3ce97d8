"""What every simulator node does: /clock, guarded commands, odometry, scans and lockstep."""

import functools
from collections.abc import Mapping, Sequence
from typing import TypeVar

import numpy as np
from nav_msgs.msg import Odometry
from rclpy.publisher import Publisher
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import LaserScan

from tandem.errors import TandemError
from tandem.nodes.base import ERROR, OK, WARN, TandemNode
from tandem.nodes.commands import CommandReceiver
from tandem.nodes.messages import SECOND, refilled, to_odometry, to_time
from tandem.nodes.scans import to_laser_scan
from tandem.nodes.stopping.hold import Stop
from tandem.nodes.topics import RECORDING, RELIABLE, publishing
from tandem.robots.motion import Velocity, compose
from tandem.robots.robot_type import RobotType
from tandem.robots.trails import Trails
from tandem.safety.guard import MotionGuard
from tandem.scenarios.result import Result
from tandem.scenarios.spec import SimulationParameters
from tandem.util.meter import meter
from tandem.worlds.simulator import Simulator

WATCH_PERIOD = 0.2
STARTING_TIMEOUT = 120.0
"""Seconds for the other nodes to start, which on a first run includes compiling."""

Parameters = TypeVar("Parameters", bound=SimulationParameters)


class SimulationNode(TandemNode[Parameters]):
    """A subclass builds its `_world`, calls `begin`, and provides `advance` and `sense`."""

    STAYS_LOCAL = True
    _world: Simulator

    def begin(
        self,
        bodies: Mapping[str, RobotType],
        period: float,
        sensors: Sequence[Publisher],
        props: Sequence[str] = (),
    ) -> None:
        """Start, once `sensors` and the awaited robots' cmd_vel have found their peers.

        `props` name the bodies that move but take no commands.
        """
        given = self.settings
        if unknown := set(given.awaited + given.twist) - set(bodies):
            raise TandemError(f"there is no robot '{unknown.pop()}'; use {', '.join(bodies)}")
        if given.speed == 0 and not (given.lockstep and given.awaited):
            raise TandemError("speed is 0, which needs lockstep to set the pace; use 1 or more")
        self.stamp = SECOND
        self.steps = 0
        self._period = period
        self._motion_guards = {
            name: MotionGuard(body, needs_scans=False) for name, body in bodies.items()
        }
        self._odometry = {name: np.zeros(3) for name in bodies}
        self._measured = {name: Velocity() for name in bodies}
        self._faults: dict[str, str] = {}
        self._trails = Trails([*bodies, *props])
        self._trails.add(self.poses())
        self._sensors = sensors
        self._unanswered = set(given.awaited)
        self._started = self._due = False
        self._waited = 0.0
        self._clock_out = self.create_publisher(Clock, "/clock", RELIABLE)
        self._odom_out = {
            name: self.create_publisher(Odometry, f"{name}/odom", RELIABLE) for name in bodies
        }
        self._odom = {name: to_odometry(0, name, np.zeros(3), Velocity()) for name in bodies}
        self._scans_out = {
            (index, name): self.create_publisher(LaserScan, f"{name}/scan", RELIABLE)
            for index, (name, body) in enumerate(bodies.items())
            if body.lidar
        }
        self._commands = {
            name: CommandReceiver(
                self, f"{name}/cmd_vel", name in given.twist, functools.partial(self._receive, name)
            )
            for name in bodies
        }
        self._stop = Stop(self, self._hold)
        self._hold(self._stop.held)
        self._meter = meter(bar_format="{n:.0f} s simulated in {elapsed}")
        self.every(WATCH_PERIOD, self._watch)
        if given.speed:
            self.every(period / given.speed, self._tick)

    def advance(self, commands: Sequence[Velocity]) -> Sequence[Velocity]:
        """Let one period pass. Returns each robot's velocity as its odometry measured it."""
        raise NotImplementedError

    def sense(self) -> None:
        """Publish the cameras and whatever else the world shows, with `self.stamp`."""
        raise NotImplementedError

    def poses(self) -> np.ndarray:
        """The true poses of the robots, and then of the props."""
        return self._world.poses()

    @property
    def held(self) -> str:
        """What keeps any robot from obeying now."""
        return next(filter(None, self._faults.values()), self._stop.reason)

    def close(self) -> None:
        self._meter.close()
        self._world.close()

    def outcome(self) -> Result:
        return Result(seconds=round(self.steps * self._period, 6), paths=self._trails.paths())

    def publish(self) -> None:
        """Show the world at `self.stamp`, and await the answers."""
        if self.count_publishers("/clock") > 1:
            raise TandemError(
                f"{' and '.join(publishing(self, '/clock'))} each publish /clock, and two "
                "simulations would mix their topics; give each its own ROS_DOMAIN_ID"
            )
        self._clock_out.publish(Clock(clock=to_time(self.stamp)))
        for name, publisher in self._odom_out.items():
            if publisher.get_subscription_count():
                measured = self._odometry[name], self._measured[name]
                publisher.publish(refilled(self._odom[name], self.stamp, *measured))
        scene = self._world.scene
        indoors = scene.map or scene.obstacles
        for (index, name), publisher in self._scans_out.items():
            if indoors or publisher.get_subscription_count():
                scan = self._world.scan(index)
                publisher.publish(to_laser_scan(scan, self.stamp, name))
            if indoors:
                points = scan.points(scene.robots[index].type.lidar)
                self._motion_guards[name].scan(points, self.stamp / SECOND)
        self.sense()
        if self.settings.lockstep or not self._started:
            self._unanswered = set(self.settings.awaited)

    def _receive(self, name: str, velocity: Velocity, stamp: int) -> None:
        given = self.settings
        in_turn = given.lockstep and name in given.awaited and name not in given.twist
        if in_turn and stamp != self.stamp:
            return  # acting on a late command would make the run depend on timing
        age = (self.stamp - stamp) / SECOND if stamp else 0.0
        self._motion_guards[name].command(velocity, self.stamp / SECOND, age)
        self._unanswered.discard(name)
        self._step_if_ready()

    def _hold(self, held: bool) -> None:
        for guard in self._motion_guards.values():
            guard.hold(held)

    def _tick(self) -> None:
        self._due = True
        self._step_if_ready()

    def _step_if_ready(self) -> None:
        if self.done or self._unanswered or (self.settings.speed and not self._due):
            return
        if self._world.paused or self._awaits_recorder():
            return
        self._started = True
        self._due = False
        commands = [guard.update(self.stamp / SECOND) for guard in self._motion_guards.values()]
        self.stamp += round(self._period * SECOND)
        self.steps += 1
        for name, velocity in zip(self._motion_guards, self.advance(commands), strict=True):
            forward, left, turn = np.multiply(velocity, self._period)
            midway = self._odometry[name] + (0, 0, turn / 2)
            self._odometry[name] = compose(midway, np.array([forward, left, turn / 2]))
            self._measured[name] = velocity
        self._trails.add(self.poses())
        if 0 < self.settings.seconds <= (self.steps + 0.5) * self._period:
            self.done = True
        if not self.done:
            self.publish()
            self._waited = 0.0

    def _awaits_recorder(self) -> bool:
        return self.recorded and not self._started and not self.count_publishers(RECORDING)

    def _report(self) -> None:
        for name, commands in self._commands.items():
            self._faults[name] = commands.fault(f"or change `twist` for {name}")
            self._motion_guards[name].hold(bool(self._faults[name]), "cmd_vel")
        guards = self._motion_guards.items()
        refusals = (f"{name}: {guard.refusal}" for name, guard in guards if guard.refusal)
        blocked = [f"{name}: {guard.obstruction}" for name, guard in guards if guard.obstruction]
        seconds = f"{self.steps * self._period:.1f}"
        if fault := self.held or next(refusals, ""):
            level = WARN if self._stop.held else ERROR
            self.report(level, f"stopped: {fault}", standing=True, simulated_seconds=seconds)
        elif blocked:
            self.report(WARN, f"blocked: {blocked[0]}", simulated_seconds=seconds)
        elif self._started:
            self.report(
                OK, "paused" if self._world.paused else "running", simulated_seconds=seconds
            )

    def _watch(self) -> None:
        # Counted, not timed: while this process is suspended, no answer could have been heard.
        self._waited += WATCH_PERIOD
        silent = [self._commands[name].topic_name for name in sorted(self._unanswered)]
        self._report()
        self._meter.update(self.steps * self._period - self._meter.n)
        if self._started:
            if self.settings.lockstep and self.settings.awaited and not silent:
                self._step_if_ready()  # after a pause, no new command comes to do that
            if silent and self._waited > self.settings.timeout:
                raise TandemError(
                    f"no command on {', '.join(silent)} for {self.settings.timeout:g} s; "
                    "see the log of the node that sends it"
                )
            return
        unheard = [out.topic_name for out in self._sensors if not out.get_subscription_count()]
        if self._waited > STARTING_TIMEOUT:
            faults = [f"nothing subscribes to {topic}" for topic in unheard]
            faults += [f"no command on {topic}" for topic in silent]
            fault = next(iter(faults), f"nothing publishes {RECORDING}")
            raise TandemError(f"{fault} after {STARTING_TIMEOUT:g} s; start the node that does")
        if not unheard:
            # Links further down the chain may still be forming, so the first step is shown again
            # until every answer is in. Outside lockstep, one stamp again is a faulty camera's.
            if not self.settings.lockstep:
                self.stamp += round(self._period * SECOND)
            self.publish()
