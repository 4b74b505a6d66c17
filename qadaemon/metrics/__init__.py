"""Image-quality measures on plain arrays."""
