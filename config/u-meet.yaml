# Two robots start at the tips of a U, and meet in one cell.
# docs/reference/scenarios.md lists every key.
version: 1
task: u-meet
backend: physics
robot: robotino
