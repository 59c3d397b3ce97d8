"""Commands and Python calls, on a small input and on one ten times the size.

ONLY is a regular expression that chooses among them. Following a person needs its detector.
"""

import itertools
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import chdir, closing
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = "1"
sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "test"))

import cv2
import numpy as np

from buildings import office, spread_out
from harness import BIN, row, run_parts, table
from tandem import Follower
from tandem.follow.evaluation import LookAhead, make_world
from tandem.follow.task.definition import Task
from tandem.follow.task.scene import follow_scene
from tandem.follow.task.team import Team
from tandem.scenarios.domain import private_domain
from tandem.vision.arena_template import arena_text
from tandem.vision.calibration import write_calibration
from tandem.vision.video.recording import recording, write_image
from tandem.worlds.engines import make_simulator
from vision import overhead

ARENA, VIEW = overhead.arena(), overhead.View.above(overhead.BARREL)
ONLY = os.environ.get("ONLY", "")
SEEDS = ",".join(map(str, range(20)))
COMMANDS = [
    ("--help", "", [""]),
    ("follow train --out out --steps {}", "{} steps", [32_000, 320_000]),
    ("follow eval front --runs {} --report out.html", "{} runs", [1, 10]),
    (
        "follow eval front --world physics --steps 100 --runs {} --report out.html",
        "{} rooms",
        [1, 10],
    ),
    ("follow look front drive{}.mp4", "{} frames", [200, 2000]),
    ("follow label front drive{}.mp4 --out out", "{} frames", [200, 2000]),
    ("follow label epuck drive{}.mp4 --select 12,16,60,50 --out out", "{} frames", [200, 2000]),
    ("follow look person walk{}.mp4", "{} frames", [30, 300]),
    ("follow export epuck2 --out out.onnx", "", [""]),
    ("plan solve push --horizon {0} --out push{0}.json", "horizon {}", [10, 100]),
    ("plan eval push push{}.json", "horizon {}", [10, 100]),
    ("plan export meet --size {} --out out", "{} cells", ["3x3", "7x4"]),
    ("plan building places{}.yaml", "{} places", [4, 40]),
    ("track top{}.mp4 --arena arena.yaml --calibration lens.yaml", "{} frames", [30, 300]),
    ("calibrate views{} --out out", "{} views", [12, 120]),
    ("markers --out out", "", [""]),
    ("run follow --seconds {}", "{} s", [4, 40]),
    ("run follow --set tracker={{}} --seconds {}", "{} s", [1, 10]),
    ("run indoors --seconds {}", "{} s", [2, 20]),
    ("run person --seconds {}", "{} s", [2, 20]),
    ("run office --set task=patrol --seconds {}", "{} s", [10, 100]),
    ("run convoy --backend kinematic --seconds 5 --followers {}", "{} followers", [1, 10]),
    ("run meet --set grid.size=[{0},{0}]", "{0} x {0} cells", [3, 9]),
    ("sweep plan --out out --vary seed={} meet --horizon 3", "", ["0,1", SEEDS]),
    ("doctor follow", "", [""]),
    ("stop", "", [""]),
    ("stop --release", "", [""]),
]


def drive_frames(count):
    with closing(make_world("kinematic", Task(), 1, np.random.default_rng(0), True)) as world:
        seen, controller = world.reset(), LookAhead(Task(), 1)
        for _ in range(count):
            yield np.dstack([seen.frames[0]] * 3)
            seen = world.step(controller(seen))


def walker_frame():
    scene = follow_scene(Team(task=Follower("person").policy.task))
    with closing(make_simulator("kinematic", scene)) as world:
        return world.render(1)


def write_building(count):
    """So many places on Tandem's office floor, which are not its own."""
    building = office()
    places = spread_out(building.floor, count, building.floor.reachable_from(9.5 + 7.5j))
    scenario = {
        "task": "search",
        "robot": "turtlebot4",
        "map": building.mission.map,
        "places": {f"p{number}": place for number, place in enumerate(places)},
        "robots": [{"name": name, "start": at} for name, at in building.mission.starts.items()],
    }
    Path(f"places{count}.yaml").write_text(json.dumps(scenario))


def overhead_frames(view, count=10):
    rng = np.random.default_rng(1)
    return [overhead.render(view, ARENA, overhead.scatter(ARENA, rng)) for _ in range(count)]


def write_inputs():
    Path("arena.yaml").write_text(arena_text(ARENA))
    write_calibration(Path("lens.yaml"), VIEW.lens)
    tops = [np.dstack([grey] * 3) for grey in overhead_frames(VIEW)]
    videos = {f"drive{n}": drive_frames(n) for n in (200, 2000)}
    videos |= {f"walk{n}": [walker_frame()] * n for n in (30, 300)}
    for count in 4, 40:
        write_building(count)
    for name, frames in (videos | {f"top{n}": tops * (n // 10) for n in (30, 300)}).items():
        with recording(Path(f"{name}.mp4"), 20) as add:
            list(map(add, frames))
    lens = overhead.BARREL.resized(640, 480)
    for index, grey in enumerate(overhead.board_views(lens, overhead.chessboard(), 120)):
        for count in (count for count in (12, 120) if index < count):
            write_image(Path(f"views{count}", f"{index}.png"), np.dstack([grey] * 3))


def took(command, **environment):
    """Seconds, start-up included."""
    began = time.perf_counter()
    done = subprocess.run(
        [BIN / "tandem", *command.split()],
        env=os.environ | environment,
        capture_output=True,
        text=True,
    )
    seconds = time.perf_counter() - began
    assert done.returncode == 0 or "No success" in done.stdout, done.stderr  # cut short
    for out in Path().glob("out*"):
        shutil.rmtree(out) if out.is_dir() else out.unlink()
    return seconds


def commands():
    """A cold run is the first after installing, when nothing has been compiled."""
    table("Command", "Sizes", "Cold (s)", "Warm (s)", "Ten times (s)")
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        os.environ["XDG_STATE_HOME"] = folder
        write_inputs()
        for number, (command, unit, sizes) in enumerate(COMMANDS):
            if not re.search(ONLY, command):
                continue
            cache = {"NUMBA_CACHE_DIR": f"{folder}/cache{number}"}
            times = [took(command.format(size), **cache) for size in (sizes[0], *sizes)]
            shown = " and ".join(unit.format(size) for size in sizes) * bool(unit)
            row(f"`{command.format('N')}`", shown, *(f"{seconds:.1f}" for seconds in times))


def python_calls():
    """By name and sizes, a function from a size to the call."""
    import gymnasium

    from tandem.plan.evaluation import evaluate
    from tandem.plan.load import load_problem
    from tandem.plan.parallel_env import ProblemEnv
    from tandem.plan.solving import solve
    from tandem.vision.tracker import Tracker

    meet = load_problem("meet", {})

    def stepping(side):
        follower = Follower("front")
        frames = enumerate([cv2.resize(one, (side, side)) for one in drive_frames(200)])
        return lambda: follower.step((one := next(frames))[1], seconds=one[0] / 20)

    def person_stepping(width):
        follower, times = Follower("person"), itertools.count(step=0.1)
        image = cv2.resize(walker_frame(), (width, width * 3 // 4))
        return lambda: follower.step(image, next(times), moving=False)

    def trail_stepping(count):
        follower, times = Follower("turtlebot4", keep="trail"), itertools.count(step=0.1)
        scene = follow_scene(Team(task=follower.policy.task))
        with closing(make_simulator("kinematic", scene)) as world:
            image = world.render(1)
        angles = np.linspace(0, 2 * np.pi, count)
        points = 2 * np.column_stack([np.cos(angles), np.sin(angles)])

        def step():
            now = next(times)
            follower.add_odometry(0, 0, 0, now)
            follower.add_scan(points, now)
            follower.step(image, now, moving=False)

        return step

    def tracking(width):
        view = overhead.View.above(overhead.BARREL.resized(width, width * 3 // 4))
        tracker, (image,) = Tracker(ARENA, view.lens), overhead_frames(view, 1)
        return lambda: tracker.track(image)

    def following(count):
        envs = gymnasium.make_vec("tandem/Follow-v0", count)
        envs.reset(seed=0)
        return lambda: envs.step(envs.action_space.sample())

    def scoring(horizon):
        policy = solve(meet, horizon).policy
        return lambda: evaluate(meet, policy, horizon)

    def fighting(robots):
        env = ProblemEnv(load_problem("firefighting", {"robots": robots}), horizon=1000)
        env.reset(seed=0)
        return lambda: env.step(dict.fromkeys(env.agents, 0))

    return [
        ("`Follower(...)`", [""], lambda _: lambda: Follower("epuck2")),
        ("`Follower.step`, on so many pixels square", [84, 266], stepping),
        ("`Follower.step` on the trail, with so many scan points", [360, 3600], trail_stepping),
        ("`Follower.step` of `person`, on so many pixels across", [640, 2048], person_stepping),
        ("`Tracker.track`, on so many pixels across", [640, 2048], tracking),
        ("`step` of so many `Follow-v0` worlds", [16, 160], following),
        ("`solve` of `meet`, by horizon", [10, 100], lambda h: lambda: solve(meet, h)),
        ("`evaluate` of that", [10, 100], scoring),
        ("`ProblemEnv.step`, with so many firefighters", [20, 200], fighting),
    ]


def calls():
    """The first call, and then the median of those that fit in half a second."""
    table("Call", "Sizes", "First (ms)", "Then (ms)", "Ten times (ms)")
    for name, sizes, make in python_calls():
        if not re.search(ONLY, name):
            continue
        cells = []
        for size in sizes:
            call, times = make(size), []
            while len(times) < 2 or (sum(times[1:]) < 500 and len(times) < 100):
                began = time.perf_counter()
                call()
                times.append(1000 * (time.perf_counter() - began))
            cells += [*times[: not cells], np.median(times[1:])]
        row(name, " and ".join(map(str, sizes)), *(f"{float(f'{ms:.2g}'):g}" for ms in cells))


if __name__ == "__main__":
    os.environ["ROS_DOMAIN_ID"] = str(private_domain())
    run_parts(commands, calls)
