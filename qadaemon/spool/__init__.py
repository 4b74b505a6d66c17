"""Image files that survive a crash."""
