"""Turns a history of measurements into baselines, verdicts and alerts."""
