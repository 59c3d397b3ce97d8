# Two real Robotinos push a box. Copy this beside your calibration and arena files, and see
# docs/guides/robotino.md.
version: 1
task: push
backend: hardware
robot: robotino
diameter: 0.45               # a Robotino 3 or 4; a Robotino 2 is 0.37
robots:
  - name: robotino1
    address:                 # http://HOST
  - name: robotino2
    address:
tracker: {source: 0, calibration: overhead.yaml, arena: arena.yaml}
