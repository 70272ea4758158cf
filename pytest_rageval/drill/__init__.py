"""Damages a stored run's answers, to show which faults its gates catch."""
