"""Nodes that only look on: the recorder, the viewer and TF."""
