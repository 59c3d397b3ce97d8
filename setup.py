"""One description for pip and for colcon."""

import re
import sys
from pathlib import Path

from setuptools import find_packages, setup

# In place of `python_requires`, which colcon cannot parse, and which pip may report only after it
# has tried every version of every dependency.
if not (3, 11) <= sys.version_info[:2] <= (3, 13):
    sys.exit(f"Tandem needs Python 3.11 to 3.13, and this is {sys.version.split()[0]}")

# Read as text, since the libraries that it imports are not installed yet.
EXECUTABLES = Path(__file__).with_name("src") / "tandem/nodes/executables.py"
NODES = re.findall(r'^    "(\w+)": "[\w.]+:\w+",$', EXECUTABLES.read_text(), re.MULTILINE)

# What `Follower` needs, and the `tandem` command, so that it can say what else is missing.
BASE = [
    "numpy>=1.26,<3",
    "onnx>=1.16",
    "onnxruntime>=1.19",
    "opencv-python-headless>=4.11,<5",
    "pydantic>=2.7",
    "ruamel.yaml>=0.18",
    "safetensors>=0.4",
    "typer>=0.16",
    "wrapt>=1.15",
]
# Simulators, planning, bags and the viewer. Every other extra includes these.
FULL = [
    "av>=14,<19",  # 19 lacks `metadata_errors`, by which a video with Latin-1 tags opens
    "fast-simplification>=0.1.7",
    "filelock>=3.12",
    "gymnasium>=1.1",
    "llvmlite",
    "lz4>=4.3",
    "matplotlib>=3.7",
    "mcap>=1.6",
    "mujoco>=3.3.3",
    "numba>=0.60",
    "pettingzoo>=1.24",
    "pillow>=10.1",
    "pycollada>=0.8",
    "pyserial>=3.5",
    "rosbags>=0.11.9",
    "scipy>=1.11",
    "threadpoolctl>=3.1",
    "tqdm>=4.66",
    "trimesh>=4.6",
    "viser>=1.1.1,<1.2",  # view/server.py reaches into it, to turn other sites away
    "yourdfpy>=0.0.58",
    "zstandard>=0.20",
]
# Checkpoints hold the state of pytorch-optimizer's SOAP, which a new major version may change.
TRAIN = ["huggingface-hub>=0.24", "pytorch-optimizer>=4.1,<5", "tensorboard>=2.16", "torch>=2.6,<3"]
COPPELIASIM = "coppeliasim-zmqremoteapi-client>=2.0.4,<2.1"
QI = "qi>=3.1.5"
RAY = "ray>=2.40"
SB3 = "stable-baselines3>=2.6"
CONFIG_FOLDERS = ["config", "config/maps", "config/gazebo"]
MESSAGES = ["sensor", "geometry", "nav", "visualization", "diagnostic"]


def ros(release):
    """The wheels of a ROS 2 release, which exist for x86-64 Linux."""
    names = ["rclpy", "rmw-fastrtps-cpp", "std-srvs", *(f"{kind}-msgs" for kind in MESSAGES)]
    return [f"ros-{release}-{name}" for name in names]


EXTRAS = {
    "full": [],
    "ros": ros("jazzy"),
    "ros-kilted": ros("kilted"),
    "train": [SB3, *TRAIN],
    "coppeliasim": [COPPELIASIM],
    "nao": [QI],
    "ray": [RAY],
    "ppo": [SB3, *TRAIN],
    "bench": [
        "lbforaging",
        "mpe2",
        "pybullet",
        "rware",
        "scikit-image",
        SB3,
        *TRAIN,
    ],
    # launch_testing's plug-in fails under newer pytest.
    "test": [
        "hypothesis",
        "import-linter>=2.6",
        "lbforaging",
        "mcap-ros2-support",
        "mypy",
        "playwright",
        "psutil",
        "pypdfium2",
        "pytest>=7.4,<8",
        "pytest-xdist",
        "ruff",
        "types-pyserial",
        COPPELIASIM,
        RAY,
        SB3,
        *TRAIN,
        f"{QI}; platform_machine == 'x86_64' and python_version < '3.13'",
    ],
}


def files(pattern):
    return sorted(str(path) for path in Path().glob(pattern))


setup(
    name="tandem-robotics",
    version="0.1.0",
    description="Learned teamwork for small robots, on ROS 2",
    license="Apache-2.0",
    package_dir={"": "src"},
    packages=find_packages("src"),
    package_data={
        "tandem": [
            "py.typed",
            "shipped/**/*.*",
            "view/*.js",
            "view/*.css",
            "follow/labelling/*.html",
            "robots/types/*.*",
            "follow/policies/*.*",
        ]
    },
    data_files=[
        ("share/ament_index/resource_index/packages", ["resource/tandem"]),
        ("share/tandem", ["package.xml"]),
        ("share/tandem/launch", files("launch/*.launch.py")),
        *((f"share/tandem/{folder}", files(f"{folder}/*.*")) for folder in CONFIG_FOLDERS),
    ],
    install_requires=BASE,
    extras_require={name: [*FULL, *own] for name, own in EXTRAS.items()},
    entry_points={
        "console_scripts": [
            "tandem = tandem.cli.main:main",
            "launch_helper = tandem.nodes.process.launch_helper:main",
            *(f"{node} = tandem.nodes.executables:main" for node in NODES),
        ]
    },
)
