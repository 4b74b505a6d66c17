"""Every use case, read or write: the Python API."""
