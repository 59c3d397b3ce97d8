"""`Follower` on a robot's own computer, which has only a few small libraries."""

import subprocess
import sys

SCRIPT = """
import sys
import numpy as np
from tandem.follow.follower import Follower

image = np.kron(np.random.default_rng(0).integers(256, size=(6, 8)), np.ones((80, 80)))
print(Follower("turtlebot4").step(image.astype(np.uint8), 0.0).state.name)
print(*{name.partition(".")[0] for name in sys.modules} - sys.stdlib_module_names)
"""
LARGE = {"torch", "mujoco", "numba", "scipy", "matplotlib", "rclpy", "gymnasium", "trimesh", "PIL"}


def test_a_follower_imports_no_large_library():
    done = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    state, modules = done.stdout.splitlines()
    assert state == "WAITING"
    assert not LARGE & set(modules.split())
