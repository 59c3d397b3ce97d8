# ROBOTIS's TurtleBot3 Burger, with a Raspberry Pi camera 2. Its centre is the middle of its axle.
name: turtlebot3
drive: differential
size: {length: 0.138, width: 0.178, height: 0.192}
radius: 0.108
max_speed: 0.22
max_turn_rate: 2.84
max_acceleration: 2.5  # both as in its maker's Nav2 settings
max_turn_acceleration: 3.2
stops_by_itself: false
mass: 1.0
wheels: {radius: 0.033, axle: 0.16}
camera: {width: 640, height: 480, fov_deg: 62, rate: 30, ahead: 0.04, up: 0.11}
lidar: {ahead: -0.032, up: 0.182}
model: turtlebot3.xml
