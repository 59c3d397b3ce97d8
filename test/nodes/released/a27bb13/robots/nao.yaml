# Aldebaran's Nao, at NAOqi's default gait, looking ahead through the V6's upper camera.
name: nao
drive: walking
size: {length: 0.311, width: 0.275, height: 0.574}
radius: 0.156
max_speed: 0.095
max_side_speed: 0.06
max_turn_rate: 0.83
delay: 0.8  # the next two steps are already planned
motor_lag: 0.01
mass: 5.5
gait: {step_period: 0.42, sway: 0.025}
odometry: {bias: 0.05, slip: 0.02}
marker: {size: 0.12, height: 0.58}
camera: {width: 640, height: 480, fov_deg: 56.3, rate: 30, ahead: 0.059, up: 0.523, pitch_deg: 1.2}
model: nao.xml
driver: nao
