# An office floor of 20 x 15 m, as Nav2's map_server reads it. docs/guides/maps.md lists its rooms.
image: office.png
mode: trinary
resolution: 0.05
origin: [-0.5, -0.5, 0]
negate: 0
occupied_thresh: 0.65
free_thresh: 0.196
