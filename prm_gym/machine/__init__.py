"""Probabilistic reward machines: the type, running it, analysis, files and pictures."""
