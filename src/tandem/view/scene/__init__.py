"""The page's 3D scene."""
