# A line of three TurtleBots opens into a V and closes again. Their cameras stay facing ahead.
# Each change sets the follower's ROS parameters, as `ros2 param set` can at any time.
version: 1
task: follow
backend: physics
robot: turtlebot3
seconds: 120
robots:
  - name: leader
  - name: first
    changes:
      - {at: 5, gap: 0.7, angle_deg: 20}
      - {at: 95, gap: 0.45, angle_deg: 0}
  - name: second
    changes:
      - {at: 5, gap: 0.7, angle_deg: -20}  # from there it sees the leader too
      - {at: 25, follows: leader}
      - {at: 65, gap: 1.3, angle_deg: 0}
      - {at: 95, follows: first, gap: 0.45}
course:
  waypoints: [[0, 0], [6, 0], [6, 4], [0, 4]]
  corner_radius: 2
  pace: {speed: 0.08}
