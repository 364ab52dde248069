"""Tabular models of worlds, and exact planning on their product with a machine."""
