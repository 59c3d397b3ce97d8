"""The nodes of a mission."""
