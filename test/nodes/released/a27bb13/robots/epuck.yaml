# The e-puck, with the camera of the paper's simulation.
name: epuck
drive: differential
size: {length: 0.072, width: 0.072, height: 0.05}
radius: 0.036
max_speed: 0.126
max_turn_rate: 4.754717  # both wheels at full speed
motor_lag: 0.02
mass: 0.15
wheels: {radius: 0.02, axle: 0.053}
odometry: {bias: 0, slip: 0}  # its stepper motors count exactly, and only the floor deceives
marker: {size: 0.05}
camera: {width: 84, height: 84, fov_deg: 45, rate: 20, ahead: 0.03, up: 0.028, delay: 0}
model: epuck.xml
look: epuck
driver: epuck
