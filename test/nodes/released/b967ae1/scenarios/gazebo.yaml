# A TurtleBot 4 follows another through gazebo/corridor.sdf. docs/gazebo.md says how to start that.
version: 1
task: follow
backend: external
simulated: true
robot: turtlebot4
keep: trail
robots:
  - name: leader
  - {name: follower, gap: 1.0}
course:
  waypoints: [[0, 0], [2.5, 0], [2.5, 2.5], [7, 2.5]]
  closed: false
  corner_radius: 0.3
  pace: {speed: 0.2}
