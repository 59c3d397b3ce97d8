# Tandem on ROS 2 Jazzy. docs/guides/docker.md describes the services that use it.
FROM ros:jazzy-ros-base

SHELL ["/bin/bash", "-o", "pipefail", "-c"]

# ROS's repository keeps only the newest version of a package, so a pinned one soon disappears.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install -y --no-install-recommends \
        iproute2 libegl1 libegl-mesa0 libgl1-mesa-dri libopengl0 python3-dev python3-venv \
        ros-jazzy-launch-testing ros-jazzy-rmw-cyclonedds-cpp ros-jazzy-rviz2 \
    && rm -rf /var/lib/apt/lists/*

WORKDIR /opt/tandem
COPY . .
# hadolint ignore=SC1091
RUN source /opt/ros/jazzy/setup.bash && PIP_NO_CACHE_DIR=1 make setup

ENV PATH=/opt/tandem/.venv/bin:$PATH
ENTRYPOINT ["/opt/tandem/docker/entrypoint.sh"]
CMD ["tandem", "--help"]
