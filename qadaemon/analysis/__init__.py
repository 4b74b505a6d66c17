"""Turns a session's images into measurements."""
