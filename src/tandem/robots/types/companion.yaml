# A robot for following a person: as fast as walking, with a high camera and a lidar at the shins.
# It is no maker's model. Begin your own file with `like: companion`, and give your robot's figures.
name: companion
drive: differential
size: {length: 0.44, width: 0.44, height: 1.15}
radius: 0.22
max_speed: 1.6
max_turn_rate: 3.0
max_acceleration: 1.2
max_turn_acceleration: 6.0
mass: 25
wheels: {radius: 0.08, axle: 0.38}
camera: {width: 640, height: 480, fov_deg: 80, rate: 30, ahead: 0, up: 1.1, pitch_deg: 5}
lidar: {up: 0.25}
model: companion.xml
