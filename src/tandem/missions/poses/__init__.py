"""Where a robot is: `PoseSource`, and its kinds."""
