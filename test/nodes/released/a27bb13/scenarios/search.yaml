# Three robots look for a target that lies at one of the places marked ? on the map.
# docs/missions.md has the map and the options.
version: 1
task: search
backend: physics
robot: robotino
