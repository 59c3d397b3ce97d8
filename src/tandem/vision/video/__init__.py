"""Frames from bags and ROS cameras, and frames saved as video."""
