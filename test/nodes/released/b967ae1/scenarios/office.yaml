# Three TurtleBot 4s search an office floor. For your own, see docs/buildings.md.
task: search
robot: turtlebot4
backend: kinematic
map: maps/office.yaml
places:
  kitchen: [2.5, 10.5]
  lab: [17.0, 11.5]
  meeting: [8.0, 9.7]
  store: [11.3, 9.7]
  study: [6.5, 13.2]
  lobby: [2.8, 3.0]
  west: [7.3, 4.5]
  east: [11.7, 4.5]
  library: [9.5, 1.4]
  workshop: [17.3, 3.2]
robots:
  - {name: ada, start: [8.5, 7.5]}
  - {name: bo, start: [9.5, 7.5]}
  - {name: cy, start: [10.5, 7.5]}
