# Two real TurtleBots on their own ROS drivers, each in its own namespace. See docs/robots.md.
version: 1
task: follow
backend: hardware
robot: turtlebot3
leader: hand
robots:
  - name: leader
  - name: follower
    camera_topic: camera/image_raw
    compressed: true
    # calibration: follower.yaml   # if its driver publishes none
