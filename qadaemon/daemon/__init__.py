"""Runs the listener, the analysis workers and the scheduler."""
