"""Who is who: choosing a person, and telling them from everyone else."""
