"""What the solvers share that know a problem only by its sampled episodes."""
