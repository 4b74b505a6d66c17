"""CT quality assurance beside the scanner."""

__version__ = "0.1.0"
