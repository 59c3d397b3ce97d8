# Where each marker lies, in metres and radians. These are only starting values: lay the anchors
# here or measure where they are, and measure each height. The tracker is only as good as that.
version: 1
dictionary: DICT_4X4_50
anchors:  # x and y of the centre; yaw is the way that the top edge faces, 0 along x
  - {id: 0, x: -0.25, y: -0.25, yaw: 0.0, size: 0.16}
  - {id: 1, x: 1.9, y: -0.25, yaw: 0.0, size: 0.16}
  - {id: 2, x: 1.9, y: 1.9, yaw: 0.0, size: 0.16}
  - {id: 3, x: -0.25, y: 1.9, yaw: 0.0, size: 0.16}
robots:  # named as in the scenario; level, top edge forwards, `height` above the floor
  - {name: "robot1", id: 10, size: 0.12, height: 0.3, offset: [0.0, 0.0], turn: 0.0}
  - {name: "robot2", id: 11, size: 0.12, height: 0.3, offset: [0.0, 0.0], turn: 0.0}
  - {name: "box", id: 12, size: 0.12, height: 0.3, offset: [0.0, 0.0], turn: 0.0}
