"""The commands that set up a lab with an overhead camera."""
