"""The labelled pictures that sight learns from: generated ones, and a user's own frames."""
