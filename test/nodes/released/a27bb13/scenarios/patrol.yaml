# Two robots go round three posts and mend the faults that arise, until Ctrl-C or `seconds`.
version: 1
task: patrol
backend: physics
robot: turtlebot3
