"""Loads the configuration and the bundled files."""
