"""The wires to real robots, and what keeps one open and safe."""
