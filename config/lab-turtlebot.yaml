# Two real TurtleBot 3s, each with its stock bring-up and a guard on board. See docs/guides/turtlebot.md.
version: 1
task: follow
backend: hardware
robot: turtlebot3
leader: hand
robots:
  - name: leader
    remote: true                   # it has no time-out, so its guard runs on its own computer
  - name: follower
    remote: true
    camera_topic: /camera/image_raw
    compressed: true
    # calibration: follower.yaml   # if its driver publishes none
