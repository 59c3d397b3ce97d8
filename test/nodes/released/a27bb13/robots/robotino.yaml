# Festo's Robotino 2. A Robotino 3 or 4 is `like: robotino`, with a length and width of 0.45.
name: robotino
drive: omni
size: {length: 0.37, width: 0.37, height: 0.25}
radius: 0.185
max_speed: 0.3  # the motors can do about 2.8 m/s; this is safe in a room with people in it
max_turn_rate: 1.0
motor_lag: 0.01
mass: 20
odometry: {bias: 0.02, slip: 0.01}
marker: {size: 0.16, height: 0.25}
camera: {width: 640, height: 480, fov_deg: 60, rate: 30, ahead: 0.15, up: 0.2}  # a usual webcam
model: robotino.xml
driver: robotino
