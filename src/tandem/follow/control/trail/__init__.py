"""`keep: trail`: recording where the leader drove, and driving there."""
