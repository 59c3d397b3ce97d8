# The e-puck2, with its camera as it comes over Wi-Fi.
like: epuck
name: epuck2
camera: {width: 160, height: 120, fov_deg: 37.6, rate: 10, delay: 0.1}
