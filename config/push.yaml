# Two robots push a box that neither can move alone into the top row of a 4x3 grid.
# docs/reference/scenarios.md lists every key.
version: 1
task: push
backend: physics
robot: robotino
