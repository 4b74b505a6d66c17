"""Sends alerts through Apprise."""
