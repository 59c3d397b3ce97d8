"""Whole scenarios on `backend: hardware`, through the emulators and in real time."""

import contextlib
import gc
import json
import math
import signal
import socket
import time

import numpy as np
import psutil
import pytest
from geometry_msgs.msg import PoseStamped, TwistStamped
from std_msgs.msg import Bool

from emulators.lab import Arena, Pair
from follow_support import follow, simulated
from scenario_support import nodes_of
from support import PATIENCE, Process, tandem, wait_for
from tandem import settings
from tandem.errors import TandemError
from tandem.missions.grid.site import GridMission
from tandem.nodes.messages import to_header, to_pose, to_twist
from tandem.nodes.topics import RELIABLE
from tandem.robots.motion import Velocity
from tandem.safety.stop_file import keep_stop
from tandem.scenarios.loading import load_scenario
from tandem.vision.frames import grey

HELD = "the team is held"


@pytest.fixture(autouse=True)
def _no_pauses():
    """The emulators live in this process, and on a busy computer a collection would stall them."""
    gc.disable()
    yield
    gc.enable()


def saved(scenario, folder):
    settings.write_yaml(folder / "lab.yaml", scenario)
    return str(folder / "lab.yaml")


def specs(scenario, folder):
    return nodes_of(saved(scenario, folder))


def says(bench, node, words):
    return lambda: words in bench.statuses().get(node, "")


def release_until(until, condition, *step):
    keep_stop(False)
    until(condition, *step)


@pytest.mark.realtime
def test_a_follower_follows_a_leader_on_its_line(stack, bench, tmp_path):
    pair = Pair(stack, tmp_path)
    leader, follower, start = pair.leader, pair.follower, pair.leader.pose
    run = stack.enter_context(Process("tandem", "run", saved(pair.scenario, tmp_path)))
    bench.until(says(bench, "/supervisor", HELD))
    bench.until(says(bench, "/follower/follow_policy", "held"))
    assert not any(any(velocity) for _, velocity in leader.told + follower.told)

    release_until(bench.until, lambda: leader.told_to_move)
    errors = []
    bench.until(
        lambda: math.dist(leader.pose[:2], start[:2]) > 0.2, lambda: errors.append(pair.errors)
    )
    assert not pair.task.formation.lost(np.array(errors)).any()

    follower.wire.stall()
    bench.until(says(bench, "/leader/leader", "stopped for a follower"))
    bench.until(lambda: not leader.moving)
    follower.wire.restore()
    bench.until(lambda: leader.moving)

    run.popen.send_signal(signal.SIGKILL)
    bench.until(lambda: not (leader.moving or follower.moving))
    bench.until(lambda: not bench.probe.count_publishers("/leader/odom"))
    bench.until(lambda: not bench.probe.count_publishers("/follower/odom"))


@pytest.mark.realtime
def test_an_early_release_is_not_lost_and_a_killed_drivers_robot_is_stopped(stack, bench, tmp_path):
    pair = Pair(stack, tmp_path)
    run = stack.enter_context(Process("tandem", "run", saved(pair.scenario, tmp_path)))
    wait_for(lambda: pair.leader.told)  # its driver is up, and the other nodes are not yet
    release_until(bench.until, lambda: pair.leader.told_to_move)
    [driver] = [
        c for c in psutil.Process(run.popen.pid).children() if "__ns:=/leader" in c.cmdline()
    ]
    driver.kill()
    assert run.wait() == 1
    assert "the driver of leader" in run.log
    wait_for(lambda: not (pair.leader.told_to_move or pair.follower.told_to_move))


# Each is one step long, and starts well along its way, since it runs in real time.
MISSIONS = {
    "robotino": ("push", "..\nBB\n12", ["forward"] * 2, [(0.275, 0.4, 1.6), (0.825, 0.4, 1.5)]),
    "nao": ("meet", "...\n12.\n...", ["right", "stay"], [(0.45, 0.825, 0.2), (0.95, 0.825, 0)]),
}


@pytest.mark.realtime
@pytest.mark.parametrize("robot", MISSIONS)
def test_a_mission(stack, bench, tmp_path, robot):
    task, drawing, actions, starts = MISSIONS[robot]
    mission = GridMission(task=task, robot=robot, grid={"map": drawing, "start": "unknown"})
    arena = Arena(stack, bench.probe, mission, starts)
    agents = [{"start": 0, "nodes": [{"action": action, "next": {}}]} for action in actions]
    (tmp_path / "team.json").write_text(json.dumps({"agents": agents}))
    arena.scenario["policy"] = "team.json"
    bumper = bench.listen(Bool, "/robotino1/bumper")
    run = stack.enter_context(Process("tandem", "run", saved(arena.scenario, tmp_path), "--json"))
    bench.until(lambda: HELD in run.log or run.popen.poll(), arena.film)
    assert HELD in run.log, run.log
    release_until(bench.until, lambda: any(r.told_to_move for r in arena.robots), arena.film)
    gaps = []

    def watch():
        arena.film()
        gaps.append(math.dist(*(robot.pose[:2] for robot in arena.robots)))

    bench.until(lambda: run.popen.poll() is not None, watch)
    assert run.wait() == 0, run.log
    assert json.loads(run.log.splitlines()[-1])["success"]
    assert min(gaps) > arena.site.body.diameter
    cells = [arena.site.floor.cell_at(complex(*robot.pose[:2])) for robot in arena.robots]
    if mission.task == "push":
        assert arena.site.floor.cell_at(complex(*arena.box[:2])).row == 0
        assert any(message.data for message in bumper)
    else:
        assert cells[0] == cells[1]
    wait_for(lambda: not any(robot.moving for robot in arena.robots))


class Tracked:
    """A scenario's nodes on the bench, with the test in the tracker's place."""

    def __init__(self, bench, pair, folder, **changes):
        self._bench, self._sent = bench, 0.0
        self.shown = {"leader": pair.leader, "follower": pair.follower}
        self._poses = {
            name: bench.probe.create_publisher(PoseStamped, f"/{name}/pose", RELIABLE)
            for name in self.shown
        }
        wanted = specs(pair.scenario | {"tracker": {}} | changes, folder)
        # The drivers come last, since one that is not spun cannot answer its robot.
        for spec in sorted(wanted, key=lambda spec: spec.own_process):
            if spec.executable not in ("tracker", "transforms", "follow_markers", "follow_score"):
                bench.start(spec.executable, spec.namespace, **spec.parameters)
        self.until(says(bench, "/supervisor", HELD))
        release_until(self.until, lambda: not any("held" in s for s in bench.statuses().values()))

    def until(self, condition, step=lambda: None):
        def track():
            if time.monotonic() - self._sent > 0.04:
                self._sent, header = time.monotonic(), to_header(time.time_ns(), "map")
                for name, robot in self.shown.items():
                    self._poses[name].publish(PoseStamped(header=header, pose=to_pose(robot.pose)))
                step()

        self._bench.until(condition, track)


@pytest.mark.realtime
def test_a_tracked_leader_stops_without_its_pose_and_off_its_path(stack, bench, tmp_path):
    pair = Pair(stack, tmp_path)
    lab = Tracked(bench, pair, tmp_path, leader="tracker")
    lab.until(lambda: pair.leader.moving)
    del lab.shown["leader"]
    lab.until(lambda: says(bench, "/leader/leader", "no pose")() and not pair.leader.moving)
    for robot in pair.leader, pair.follower:
        robot.place(np.add(robot.pose, (3, 0, 0)))
    lab.shown["leader"] = pair.leader
    lab.until(says(bench, "/leader/leader", "from its path"))
    assert not pair.leader.moving


@pytest.mark.realtime
def test_a_robot_that_the_tracker_does_not_see_move_stops_the_team(stack, bench, tmp_path):
    pair = Pair(stack, tmp_path)
    lab = Tracked(bench, pair, tmp_path, leader="hand")
    keys = bench.publisher(TwistStamped, "/leader/teleop")
    pair.leader.blocked = lambda _: True

    def press():
        keys.publish(TwistStamped(twist=to_twist(Velocity(0.08))))

    lab.until(says(bench, "/supervisor", "leader: its odometry counts"), press)
    lab.until(lambda: not pair.leader.moving, press)
    lab.until(says(bench, "/follower/epuck_driver", "held"), press)


@pytest.mark.realtime
def test_the_trainer_stops_both_robots_until_the_formation_is_restored(stack, bench, tmp_path):
    pair, trainer = Pair(stack, tmp_path), "/follower/follow_trainer"
    training = {"out": str(tmp_path / "run"), "settings": {"warm_up_steps": 5000}}
    lab = Tracked(bench, pair, tmp_path, policy="epuck2", training=training)
    lab.until(lambda: says(bench, trainer, "learning")() and pair.leader.moving)
    bench.nodes[0]._agreements["follower"]._tolerance = math.inf  # it is snatched while it drives
    pair.follower.place(pair.task.formation.place(pair.leader.pose, np.array([0.1, 0])))
    lab.until(says(bench, trainer, "put the follower back"))
    lab.until(says(bench, "/leader/leader", "stopped for a follower"))
    lab.until(lambda: not (pair.leader.moving or pair.follower.moving))
    pair.follower.place(pair.task.formation.place(pair.leader.pose))
    lab.until(lambda: says(bench, trainer, "learning")() and pair.leader.moving)


def test_a_learning_follower_goes_no_nearer_than_a_trained_one(bench, tmp_path):
    settings = {"epsilon_start": 1, "epsilon_end": 1}
    trainer = bench.start(
        "follow_trainer", "bob", out=str(tmp_path), by_hand=True, settings=settings
    )
    frames = simulated("kinematic", trainer._task)
    frames.place(0, leader := np.array([0.095, 0, 0]))
    frame, commands = grey(frames.render(1)), []
    for stamp in range(1, 40):
        trainer._pairing.add_frame(frame, stamp)
        for robot, pose in enumerate([leader, np.zeros(3)]):
            trainer._pairing.add_pose(robot, pose, stamp)
        trainer._step()
        commands.append(trainer._command.forward)
    assert min(commands) < 0 == max(commands)


HERE = [{"name": "a", "address": "tcp://127.0.0.1:1"}, {"name": "b", "remote": True}]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"robots": []}, "robots: leader: address is missing; give tcp://HOST:1000"),
        ({"task": "meet", "robots": []}, "robots: robotino1: address is missing; give http"),
        ({"robots": [HERE[0], {"name": "b", "address": "/dev/null"}]}, "b: calibration is missing"),
        (
            {"task": "meet", "robot": "nao", "robots": [HERE[0], HERE[0] | {"name": "b"}]},
            "both have",
        ),
        ({"robots": [HERE[0] | {"driver": {"axel": 1}}, HERE[1]]}, "did you mean 'axle'"),
        ({"task": "meet", "robots": [HERE[1], HERE[1] | {"name": "a"}]}, "diameter is missing"),
        ({"training": {}, "tracker": {}}, "only fine-tunes.*policy"),
        ({"training": {}, "policy": "epuck2"}, "training.*needs a tracker"),
        ({"leader": "tracker"}, "leader.*needs a tracker"),
        ({"policy": "top"}, "e-puck has no top camera"),
    ],
)
def test_faulty_hardware_scenarios_are_refused_before_anything_starts(tmp_path, changes, message):
    with pytest.raises(TandemError, match=message):
        specs({"task": "follow", "backend": "hardware", "robots": HERE} | changes, tmp_path)


def test_a_policy_that_cannot_miss_its_leader_is_kept_from_real_robots(tmp_path):
    follow("train", "--out", tmp_path / "run", "--recipe", "paper", "--steps", 8)
    robots = [HERE[1] | {"name": "a"}, HERE[1]]
    lab = {"task": "follow", "backend": "hardware", "robots": robots, "tracker": {}}
    for training in None, {}:
        with pytest.raises(TandemError, match=r"cannot tell that its leader is gone.*follow train"):
            specs(lab | {"policy": "run", "training": training}, tmp_path)
        assert specs(lab | {"policy": "front", "training": training}, tmp_path)


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("alone", [False, True])
def test_a_signal_ends_the_wait_for_a_robot(stack, tmp_path, ending, alone):
    silent = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
    silent.settimeout(PATIENCE)
    given = {"address": f"tcp://127.0.0.1:{silent.getsockname()[1]}"}
    robots = [{"name": "a", "driver": {"connect_timeout": 120}} | given, HERE[1]]
    scenario = saved({"task": "follow", "backend": "hardware", "robots": robots}, tmp_path)
    with (
        Process.node("epuck_driver", "a", connect_timeout=120, **given)
        if alone
        else Process("tandem", "run", scenario)
    ) as waiting:
        stack.enter_context(silent.accept()[0])
        drivers = psutil.Process(waiting.popen.pid).children()
        waiting.popen.send_signal(ending)
        assert waiting.popen.wait(60) == (0 if alone else -ending)
        wait_for(lambda: not any(map(is_alive, drivers)))
        assert "cannot reach" not in waiting.log


def is_alive(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


def test_a_robot_that_does_not_answer_ends_the_run(stack, tmp_path):
    pair = Pair(stack, tmp_path)
    pair.follower.wire.cut()
    pair.robots[1]["driver"] = {"connect_timeout": 0.3}
    done = tandem("run", saved(pair.scenario, tmp_path), check=False)
    assert done.returncode == 1
    assert f"cannot reach follower at {pair.follower.address}" in done.stderr


def test_the_example_naos_may_come_close_enough_to_meet():
    robots = load_scenario("lab-nao", {}).robots
    assert [robot.driver["obstacle_protection"] for robot in robots] == [False, False]


@pytest.mark.parametrize("name", ["lab-follow", "lab-robotino", "lab-nao"])
def test_the_example_scenarios_ask_for_addresses(name):
    with pytest.raises(TandemError, match="address is missing"):
        nodes_of(name)
