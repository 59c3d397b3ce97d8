"""Finding ArUco and AprilTag markers in an image."""
