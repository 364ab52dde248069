"""Machines from demonstrations (Araki et al.): a search for structures, then a posterior."""
