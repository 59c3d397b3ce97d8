# Two real e-pucks. Copy this beside your calibration files, and see docs/guides/epuck.md.
version: 1
task: follow
backend: hardware
policy: epuck2
leader: line                 # or tracker, or hand
robots:
  - name: leader
    address:                 # tcp://HOST:1000, or serial:///dev/rfcomm0
  - name: follower
    address:                 # tcp://HOST:1000
    calibration: follower.yaml
# An overhead camera scores the run. `leader: tracker` and training need it.
# tracker: {source: 0, calibration: overhead.yaml, arena: arena.yaml}
# training: {out: runs/tuned}
