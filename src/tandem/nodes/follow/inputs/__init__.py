"""What the nodes that drive a follower take in: frames, odometry, scans and poses."""
