"""Finds the phantoms that only their low-contrast rods tell from a plain cylinder."""
