# Two real Naos meet. Copy this beside your calibration and arena files, and see docs/nao.md.
version: 1
task: meet
backend: hardware
robot: nao
robots:
  - name: nao1
    address:                     # tcp://HOST:9559
    driver:
      wake_up: true              # it stands up when the team is released
      obstacle_protection: false # or it halts 0.4 m short of the other; keep the floor clear
  - name: nao2
    address:
    driver: {wake_up: true, obstacle_protection: false}
tracker: {source: 0, calibration: overhead.yaml, arena: arena.yaml}
