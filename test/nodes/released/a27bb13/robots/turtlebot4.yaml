# Clearpath's TurtleBot 4 (standard), at the speed that its Create 3 base allows by default.
name: turtlebot4
drive: differential
size: {length: 0.341, width: 0.339, height: 0.351}
radius: 0.171
max_speed: 0.306
max_turn_rate: 1.9
mass: 3.9
wheels: {radius: 0.036, axle: 0.233}
camera: {width: 640, height: 480, fov_deg: 69, rate: 30, ahead: -0.06, up: 0.244}
model: turtlebot4.xml
