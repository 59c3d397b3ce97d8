"""Simulated followers, for training and evaluation without ROS."""
