"""Synthetic scans of a phantom, with known truth."""
