"""One description for pip and for colcon."""

import sys
from pathlib import Path

from setuptools import find_packages, setup

# In place of `python_requires`, which colcon cannot parse, and which pip may report only after it
# has tried every version of every dependency.
if not (3, 11) <= sys.version_info[:2] <= (3, 13):
    sys.exit(f"Tandem needs Python 3.11 to 3.13, and this is {sys.version.split()[0]}")

NODES = [
    "simulator",
    "leader",
    "preprocess",
    "follow_policy",
    "follow_trainer",
    "follow_markers",
    "epuck_driver",
    "robotino_driver",
    "nao_driver",
    "guard",
    "simulated_guard",
    "follow_score",
    "follow_report",
    "overhead_camera",
    "tracker",
    "grid_simulator",
    "planner",
    "navigator",
    "grid_markers",
    "supervisor",
    "transforms",
    "recorder",
    "viewer",
]
COPPELIASIM, QI = "coppeliasim-zmqremoteapi-client>=2.0.4,<2.1", "qi>=3.1.5"
RAY, SB3 = "ray>=2.40", "stable-baselines3>=2.6"
MESSAGES = ["sensor", "geometry", "nav", "visualization", "diagnostic"]
TRAIN = ["tensorboard>=2.16", "torch>=2.6,<3"]


def ros(release):
    """The wheels of a ROS 2 release, which exist for x86-64 Linux."""
    names = ["rclpy", "rmw-fastrtps-cpp", "std-srvs", *(f"{kind}-msgs" for kind in MESSAGES)]
    return [f"ros-{release}-{name}" for name in names]


def files(pattern):
    return sorted(str(path) for path in Path().glob(pattern))


setup(
    name="tandem-robotics",
    version="0.1.0",
    description="Learned teamwork for small robots, on ROS 2",
    license="Apache-2.0",
    package_dir={"": "src"},
    packages=find_packages("src"),
    package_data={"tandem": ["py.typed", "shipped/*.*", "robots/types/*.*", "follow/policies/*.*"]},
    data_files=[
        ("share/ament_index/resource_index/packages", ["resource/tandem"]),
        ("share/tandem", ["package.xml"]),
        ("share/tandem/launch", files("launch/*.launch.py")),
        ("share/tandem/config", files("config/*.*")),
    ],
    install_requires=[
        "fast-simplification>=0.1.7",
        "filelock>=3.12",
        "gymnasium>=1.1",
        "llvmlite",
        "matplotlib>=3.6",
        "mcap>=1.6",
        "mujoco>=3.2",
        "numba>=0.60",
        "numpy>=1.26,<3",
        "onnx>=1.16",
        "onnxruntime>=1.19",
        "opencv-python-headless>=4.11,<5",
        "pettingzoo>=1.24",
        "pillow>=10.1",
        "pycollada>=0.8",
        "pydantic>=2.7",
        "pyserial>=3.5",
        "rosbags>=0.11.9",
        "ruamel.yaml>=0.18",
        "safetensors>=0.4",
        "scipy>=1.11",
        "tqdm>=4.66",
        "trimesh>=4.6",
        "typer>=0.15",
        "viser>=1.1.1,<1.2",  # view/server.py reaches into it, to turn other sites away
        "wrapt>=1.15",
        "yourdfpy>=0.0.58",
        "zstandard>=0.20",
    ],
    extras_require={
        "ros": ros("jazzy"),
        "ros-kilted": ros("kilted"),
        "train": TRAIN,
        "coppeliasim": [COPPELIASIM],
        "nao": [QI],
        "ray": [RAY],
        "bench": ["pybullet", "scikit-image", SB3, *TRAIN],
        # launch_testing's plug-in fails under newer pytest.
        "test": [
            "hypothesis",
            "import-linter>=2.6",
            "mcap-ros2-support",
            "mypy",
            "playwright",
            "psutil",
            "pypdfium2",
            "pytest>=7.4,<8",
            "pytest-rerunfailures",
            "pytest-xdist",
            "ruff",
            "types-pyserial",
            COPPELIASIM,
            RAY,
            SB3,
            *TRAIN,
            f"{QI}; platform_machine == 'x86_64' and python_version < '3.13'",
        ],
    },
    entry_points={
        "console_scripts": [
            "tandem = tandem.cli.main:main",
            *(f"{node} = tandem.nodes.executables:main" for node in NODES),
        ]
    },
)
