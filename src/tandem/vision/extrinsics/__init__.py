"""Where a fixed camera is, from the markers on the floor."""
