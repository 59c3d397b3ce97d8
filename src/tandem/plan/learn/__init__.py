"""For slow simulators: learn a model from their episodes, and plan on that."""
