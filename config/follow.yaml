# One e-puck follows another by its camera. docs/reference/scenarios.md lists every key.
version: 1
task: follow
backend: physics
