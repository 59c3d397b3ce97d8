"""What keeps real robots from moving when they should not. Nothing here needs ROS."""
