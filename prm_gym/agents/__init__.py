"""Agents, and the parts that Stable-Baselines3 needs."""
