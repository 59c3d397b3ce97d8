"""Finding the leader in a camera's image."""
