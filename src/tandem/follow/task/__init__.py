"""What following means: the formation, the team, the leader's course and the score."""
