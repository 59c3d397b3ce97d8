version: 4
recipe: robust
seed: 0
task:
  robot:
    version: 1
    name: epuck
    drive: differential
    size:
      length: 0.072
      width: 0.072
      height: 0.05
    radius: 0.036
    max_speed: 0.126
    max_side_speed:
    max_turn_rate: 4.754717
    max_acceleration:
    max_turn_acceleration:
    max_reverse:
    stops_by_itself: false
    near_people: false
    delay: 0.0
    motor_lag: 0.02
    mass: 0.15
    wheels:
      radius: 0.02
      axle: 0.053
    gait:
    odometry:
      bias: 0.0
      slip: 0.0
    marker:
      size: 0.05
      height:
    camera:
      width: 84
      height: 84
      fov_deg: 45.0
      rate: 20.0
      ahead: 0.03
      left: 0.0
      up: 0.028
      pitch_deg: 0.0
      delay: 0.0
    lidar:
    model: epuck.xml
    model_scale: 1.0
    model_turn_deg:
    - 0.0
    - 0.0
    - 0.0
    model_digest:
    look: epuck
    driver: epuck
  leader_robot:
    version: 1
    name: epuck
    drive: differential
    size:
      length: 0.072
      width: 0.072
      height: 0.05
    radius: 0.036
    max_speed: 0.126
    max_side_speed:
    max_turn_rate: 4.754717
    max_acceleration:
    max_turn_acceleration:
    max_reverse:
    stops_by_itself: false
    near_people: false
    delay: 0.0
    motor_lag: 0.02
    mass: 0.15
    wheels:
      radius: 0.02
      axle: 0.053
    gait:
    odometry:
      bias: 0.0
      slip: 0.0
    marker:
      size: 0.05
      height:
    camera:
      width: 84
      height: 84
      fov_deg: 45.0
      rate: 20.0
      ahead: 0.03
      left: 0.0
      up: 0.028
      pitch_deg: 0.0
      delay: 0.0
    lidar:
    model: epuck.xml
    model_scale: 1.0
    model_turn_deg:
    - 0.0
    - 0.0
    - 0.0
    model_digest:
    look: epuck
    driver: epuck
  formation:
    gap: 0.15
    angle_deg: 0.0
    max_gap_error: 0.06
    max_bearing_error_deg: 20.0
  camera:
    view: front
    width: 48
    height: 48
    fov_deg: 45.0
    mount_ahead: 0.03
    mount_left: 0.0
    mount_height: 0.028
    pitch_deg: 0.0
    yaw_deg:
  period: 0.05
  delay_steps: 0
  max_speed: 0.1
  max_turn_rate: 0.8
  action_levels: 11
  motor_lag: 0.02
  leader:
    speed: 0.06
    factors:
    - -0.5
    - 1.0
    redraw_seconds:
    - 1.0
    - 3.0
  course:
    scale: 1.0
    waypoints: []
    closed: true
    corner_radius: 0.0
sight:
  start: trained
  shape:
    backbone:
    finder:
    - - 32
      - 6
      - 4
      - 1
    - - 64
      - 4
      - 2
      - 1
    - - 64
      - 3
      - 1
      - 1
    - - 64
      - 3
      - 1
      - 2
    - - 64
      - 3
      - 1
      - 3
    checker:
    - - 16
      - 4
      - 2
      - 1
    - - 48
      - 3
      - 2
      - 1
    - - 48
      - 3
      - 1
      - 1
    - - 64
      - 3
      - 2
      - 1
    - - 64
      - 3
      - 1
      - 1
    - - 64
      - 3
      - 2
      - 1
    hidden: 160
    distance_gain: 1.0
    distance_offset: 0.0
  updates: 0
  batch: 32
  scenes: random
  any_lens: false
  suspects: 1.25
  learning_rate: 0.0003
  soap:
    momentum: 0.85
    squares: 0.97
    refresh_every: 30
    longest_side: 600
network:
practice:
  episode_steps: 60
  randomise: true
  prompt_share: 0.25
photos:
leader_photos:
leader_class:
leader_calibration:
photos_fingerprint:
start_from:
source: kinematic
steps: 96
worlds: 4
replay_steps: 160000
warm_up_steps: 8
steps_per_update: 4
batch: 4
target_copy_steps: 2560
epsilon_start: 0.8
epsilon_end: 0.25
epsilon_steps: 60000
discount: 0.6
reward: progress
optimiser: soap
soap:
  momentum: 0.8
  squares: 0.95
  refresh_every: 25
  longest_side: 300
learning_rate: 0.005
anneal: true
ramp_updates: 30
anneal_share: 0.7
overlap: false
bfloat16: true
device: auto
checkpoint_seconds: 10.0
