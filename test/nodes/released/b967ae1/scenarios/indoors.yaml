# Two TurtleBot 4s follow their leader's trail through an office floor: along the main corridor,
# round a crate that falls there, through two corners of a 1 m corridor, and a 0.7 m door.
version: 1
task: follow
backend: physics
robot: turtlebot4
map: maps/office.yaml
seconds: 105
robots:
  - name: leader
  - {name: first, gap: 1.0}
  - {name: second, gap: 1.0}
course:
  waypoints: [[9, 7.5], [5.5, 7.5], [5.5, 11.5], [17.5, 11.5]]
  closed: false
  corner_radius: 0.3
  pace: {speed: 0.2}
obstacles:
  - {x: 8.3, y: 7.5, size: 0.2, appears: 5}
