# A robot follows a person round an office floor at 1 m/s, among five other people. The person
# first stands in front of it, to be chosen. The first run downloads the detector, of 1 MB.
version: 1
task: follow
backend: physics
policy: person
robot: companion
map: maps/office.yaml
walkers: 5
seconds: 60
course:
  waypoints: [[8, 7.5], [17, 7.5], [17, 1.5], [2.5, 1.5], [2.5, 7.5]]
  corner_radius: 0.7
  pace: {speed: 1.0}
