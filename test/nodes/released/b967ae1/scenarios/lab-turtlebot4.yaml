# Two real TurtleBot 4s, with their stock bring-up. See docs/turtlebot.md.
version: 1
task: follow
backend: hardware
robot: turtlebot4
leader: hand
robots:
  - name: leader
  - name: follower
    camera_topic: oakd/rgb/preview/image_raw
    # calibration: follower.yaml   # in place of the camera's own, which may ignore the crop
