"""The follower on ROS. Name the parts to run: latency, start, convoy, trainer."""

import itertools
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import numpy as np
from geometry_msgs.msg import TwistStamped
from rclpy.executors import SingleThreadedExecutor
from sensor_msgs.msg import CameraInfo, Image

from harness import BIN, ERRORS, errors, row, run_parts, table, tandem
from tandem.follow.evaluation import LookAhead, make_world
from tandem.follow.policy_file import read_header
from tandem.follow.task.definition import Task
from tandem.follow.task.scene import follow_scene
from tandem.follow.task.team import Team
from tandem.nodes.context import lone_node
from tandem.nodes.images import to_camera_info, to_image
from tandem.nodes.messages import stamp_of, to_header
from tandem.scenarios.domain import private_domain
from tandem.vision.calibration import Calibration
from tandem.vision.frames import STACK, grey
from tandem.worlds.engines import make_simulator

TASK, FRAMES = Task(), 600


def node(executable, namespace, *words):
    return [BIN / executable, "--ros-args", "-r", f"__ns:=/{namespace}", *words]


def blind(namespace, *words):
    script = Path(__file__).with_name("blind.py")
    return [sys.executable, script, *node("", namespace, *words)[1:]]


CHAINS = {
    "blind": ("A node that answers without looking", [blind("blind")]),
    "half": (
        "The same, behind `preprocess`",
        [node("preprocess", "half"), blind("half", "-r", "camera/image_raw:=camera/stack")],
    ),
    "follower": (
        "`tandem run`",
        [[BIN / "tandem", "run", "follow", "--backend", "external", "--set", "simulated=true"]],
    ),
    "apart": (
        "`preprocess` and `follow_policy`, a process each",
        [node("preprocess", "apart"), node("follow_policy", "apart")],
    ),
}


@contextmanager
def running(words):
    with subprocess.Popen(words, stdout=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.terminate()


class Camera:
    """Shows frames to the nodes in one namespace, and times their answers."""

    def __init__(self, probe, namespace):
        self._images = probe.create_publisher(Image, f"/{namespace}/camera/image_raw", 5)
        self._infos = probe.create_publisher(CameraInfo, f"/{namespace}/camera/camera_info", 5)
        probe.create_subscription(TwistStamped, f"/{namespace}/cmd_vel", self._on_command, 5)
        self._info, self._sent, self.delays = to_camera_info(Calibration.of(TASK.camera)), {}, []

    def show(self, pixels):
        image = to_image(to_header(stamp := time.time_ns(), "camera"), pixels)
        self._sent[stamp] = time.perf_counter()
        self._images.publish(image)
        self._infos.publish(self._info)

    def _on_command(self, command):
        if sent := self._sent.get(stamp_of(command.header)):
            self.delays.append(1000 * (time.perf_counter() - sent))


def footage():
    """What a follower that keeps its place sees, in the physics world."""
    with closing(make_world("physics", TASK, 1, np.random.default_rng(0), render=True)) as world:
        seen, controller, frames = world.reset(), LookAhead(TASK, 1), []
        for _ in range(FRAMES):
            frames.append(np.dstack([seen.frames[0]] * 3))
            seen = world.step(controller(seen))
    return frames


def latency():
    """From publishing an image to receiving its command. The chains take turns, at 20 frames/s."""
    frames = itertools.cycle(footage())
    with ExitStack() as cleanup:
        probe = cleanup.enter_context(lone_node("camera"))
        executor = SingleThreadedExecutor(context=probe.context)
        executor.add_node(probe)
        cameras = {namespace: Camera(probe, namespace) for namespace in CHAINS}
        commands = itertools.chain(*(own for _, own in CHAINS.values()))
        processes = [cleanup.enter_context(running(words)) for words in commands]
        turns = itertools.count(time.perf_counter(), TASK.period / len(cameras))

        def show_all(pixels):
            assert all(process.poll() is None for process in processes), "a node has ended"
            for camera, until in zip(cameras.values(), turns, strict=False):
                camera.show(pixels)
                while (left := until - time.perf_counter()) > 0:
                    executor.spin_once(timeout_sec=left)

        while min(len(camera.delays) for camera in cameras.values()) < 40:
            show_all(next(frames))
        for camera in cameras.values():
            camera.delays.clear()
        for pixels in itertools.islice(frames, FRAMES):
            show_all(pixels)
    table("Through", "Answered", "Median (ms)", "95th percentile (ms)", "Times the first")
    least = np.percentile(cameras["blind"].delays, 95)
    for (name, _), camera in zip(CHAINS.values(), cameras.values(), strict=True):
        median, most = np.percentile(camera.delays, [50, 95]).tolist()
        row(name, len(camera.delays), median, most, most / least)


def start():
    """From starting the policy node to its first command, and its memory after 200 frames."""
    table("Policy", "Seconds, the median of five", "Worst", "Peak memory (MB)")
    for name in "front", "epuck2", "turtlebot3":
        task, seconds, peaks = read_header(name).task, [], []
        frame = grey(make_simulator("kinematic", follow_scene(Team(task=task))).render(1))
        for run in range(5):
            with lone_node("camera") as probe:
                took, peak = _start(probe, f"{name}{run}", name, task, frame, 1 if run else 200)
            seconds.append(took)
            peaks.append(peak)
        row(f"`{name}`", np.median(seconds).item(), max(seconds), round(max(peaks)))


def _start(probe, namespace, policy, task, frame, frames):
    executor, answers = SingleThreadedExecutor(context=probe.context), []
    executor.add_node(probe)
    stacks = probe.create_publisher(Image, f"/{namespace}/camera/stack", 5)
    probe.create_subscription(
        TwistStamped, f"/{namespace}/cmd_vel", lambda _: answers.append(time.perf_counter()), 5
    )
    began = time.perf_counter()
    with running(node("follow_policy", namespace, "-p", f"policy:={policy}")) as process:
        for until in itertools.count(began, task.period):
            if len(answers) >= frames:
                break
            assert process.poll() is None, "the node has ended"
            frame[0, 0] = len(answers) % 256  # or it would count as frozen
            stacks.publish(to_image(to_header(time.time_ns(), ""), np.vstack([frame] * STACK)))
            while (left := until - time.perf_counter()) > 0:
                executor.spin_once(timeout_sec=left)
        status = Path(f"/proc/{process.pid}/status").read_text()
    return answers[0] - began, int(re.search(r"VmHWM:\s*(\d+)", status)[1]) * 1024 / 1e6


def convoy():
    run = tandem("run", "convoy", "--seconds", 600)
    table("Place", *ERRORS)
    for name, score in run["followers"].items():
        row(name, *errors(score))
    print(
        f"\n{run['contacts']} contacts in 600 simulated s, which took {run['wall_seconds']:.0f} s"
    )


def trainer():
    table("Backend", "Mode", "Seconds", "First tenth (mm)", "Last tenth (mm)", *ERRORS)
    for backend, mode in ("physics", "lockstep"), ("kinematic", "asynchronous"):
        with tempfile.TemporaryDirectory() as out:
            section = json.dumps({"out": out, "mode": mode})
            run = tandem("run", "train", "--backend", backend, "--set", f"training={section}")
            gaps = [
                point["gap_error_mm"] for point in json.loads(Path(out, "history.json").read_text())
            ]
            score = tandem("run", "follow", "--backend", backend, "--policy", out)
        tenths = np.mean(gaps[:10]), np.mean(gaps[-10:])
        row(backend, mode, round(run["wall_seconds"]), *tenths, *errors(score))


if __name__ == "__main__":
    os.environ["ROS_DOMAIN_ID"] = str(private_domain())
    run_parts(latency, start, convoy, trainer)
