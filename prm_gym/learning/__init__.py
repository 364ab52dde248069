"""Machines from rewards: recording, teachers, the two learners, statistics and the audit."""
