"""From where the leader is to a velocity command."""
