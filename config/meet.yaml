# Two robots start in opposite corners of a 3x3 grid, and meet in one cell.
# docs/reference/scenarios.md lists every key.
version: 1
task: meet
backend: physics
robot: robotino
