"""Training: recipes, run folders, the sight's learner and the DQN."""
