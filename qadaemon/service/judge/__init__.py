"""From an analysis to a stored verdict, and to a person being told."""
