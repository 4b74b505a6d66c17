"""The model observers on low-contrast rods."""
