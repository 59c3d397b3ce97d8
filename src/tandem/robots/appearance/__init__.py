"""What robots look like: model files, meshes and simple solids."""
