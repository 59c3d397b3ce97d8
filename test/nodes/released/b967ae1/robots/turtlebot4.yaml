# Clearpath's TurtleBot 4 (standard), at the speed that its Create 3 base allows by default.
name: turtlebot4
drive: differential
size: {length: 0.341, width: 0.339, height: 0.351}
radius: 0.171
max_speed: 0.306
max_turn_rate: 1.9
max_acceleration: 0.9
max_turn_acceleration: 7.7
max_reverse: 0.15
stops_by_itself: true  # after 0.5 s
mass: 3.9
wheels: {radius: 0.036, axle: 0.233}
# The middle of the stock 250 x 250 preview. A 4:3 camera of 63 degrees or more fits as well.
camera: {width: 248, height: 186, fov_deg: 62.9, rate: 30, ahead: -0.06, up: 0.244}
lidar: {ahead: -0.04, up: 0.193, yaw_deg: 90}
model: turtlebot4.xml
