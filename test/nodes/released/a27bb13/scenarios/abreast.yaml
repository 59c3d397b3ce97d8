# Two e-pucks drive side by side. The follower's camera is turned to its left.
version: 1
task: follow
backend: physics
robots:
  - name: leader
  - {name: follower, angle_deg: 90, camera_yaw_deg: 90}
course:
  waypoints: [[0, 0], [2, 0], [2, 1.5], [0, 1.5]]
  corner_radius: 0.6
  pace: {speed: 0.05}
