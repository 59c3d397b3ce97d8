"""Policy gradient on sampled episodes: team policies with memory, for teams of any size."""
