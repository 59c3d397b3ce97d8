# Two e-pucks follow one leader in a V. Each has its camera turned to face it.
version: 1
task: follow
backend: physics
robots:
  - name: leader
  - {name: left, follows: leader, gap: 0.18, angle_deg: -35, camera_yaw_deg: -35}
  - {name: right, follows: leader, gap: 0.18, angle_deg: 35, camera_yaw_deg: 35}
course: {scale: 2}
