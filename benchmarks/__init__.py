"""Statistical and timing runs that are too long or too machine-bound to be tests."""
