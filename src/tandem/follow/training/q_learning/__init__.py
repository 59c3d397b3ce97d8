"""Deep Q-learning, of the controller or of the paper's network."""
