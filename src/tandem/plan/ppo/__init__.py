"""Stable-Baselines3's PPO as a solver. It needs the extra `ppo`, and so is imported only then."""
