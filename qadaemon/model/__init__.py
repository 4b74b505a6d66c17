"""Frozen types that the packages share."""
