# docker compose -f docker/compose.yaml run --rm SERVICE [COMMAND]
name: tandem

x-tandem: &tandem
  image: tandem
  build:
    context: ..
    dockerfile: docker/Dockerfile
  init: true
  # ros2 launch ends its nodes in order on SIGINT, and a driver needs time to stop its robot.
  stop_signal: SIGINT
  stop_grace_period: 20s

# DDS finds its peers by multicast, and reaches those on the same computer through shared memory.
# That carries nothing between different users, so these services run as the owner of /lab.
x-on-the-network: &on-the-network
  <<: *tandem
  network_mode: host
  ipc: host

# With no value, each is your shell's, or stays unset. A TurtleBot 4's set-up exports several.
x-ros-settings: &ros-settings
  ROS_DOMAIN_ID:
  ROS_AUTOMATIC_DISCOVERY_RANGE:
  ROS_STATIC_PEERS:
  ROS_DISCOVERY_SERVER:
  ROS_SUPER_CLIENT:
  RMW_IMPLEMENTATION:
  RMW_FASTRTPS_USE_QOS_FROM_XML:
  FASTDDS_BUILTIN_TRANSPORTS:
  FASTRTPS_DEFAULT_PROFILES_FILE:
  FASTDDS_DEFAULT_PROFILES_FILE:
  CYCLONEDDS_URI:

# A profile is mounted at the path that it has on the host.
x-profiles:
  - &fastrtps-profile ${FASTRTPS_DEFAULT_PROFILES_FILE:-/dev/null}:${FASTRTPS_DEFAULT_PROFILES_FILE:-/no-fastrtps-profile}:ro
  - &fastdds-profile ${FASTDDS_DEFAULT_PROFILES_FILE:-/dev/null}:${FASTDDS_DEFAULT_PROFILES_FILE:-/no-fastdds-profile}:ro

services:
  train:
    <<: *tandem
    network_mode: none
    environment:
      ROS_AUTOMATIC_DISCOVERY_RANGE: LOCALHOST
      RUN_AS_OWNER_OF: /opt/tandem/runs
    volumes:
      - ../runs:/opt/tandem/runs
    command: tandem follow train --out runs/mine

  test:
    <<: *tandem
    shm_size: 1gb
    command: make test

  rviz:
    <<: *on-the-network
    environment:
      <<: *ros-settings
      DISPLAY:
      RUN_AS_OWNER_OF: /lab
    volumes:
      - *fastrtps-profile
      - *fastdds-profile
      - ../config:/lab:ro
      - /tmp/.X11-unix:/tmp/.X11-unix:ro
    command: rviz2 -d /lab/${VIEW:-follow}.rviz

  hardware:
    <<: *on-the-network
    environment:
      <<: *ros-settings
      RUN_AS_OWNER_OF: /lab
      XDG_STATE_HOME: /state
    working_dir: /lab
    volumes:
      - *fastrtps-profile
      - *fastdds-profile
      - ${LAB:-../config}:/lab
      # The host's own folder, so that `tandem stop` holds in and out of the container alike.
      - ${XDG_STATE_HOME:-~/.local/state}/tandem:/state/tandem
      - /dev:/dev
    # Cameras, USB serial ports and Bluetooth serial ports, also when plugged in again.
    device_cgroup_rules:
      - c 81:* rw
      - c 166:* rw
      - c 216:* rw
    command: ros2 launch tandem scenario.launch.py scenario:=${SCENARIO:-scenario.yaml}
