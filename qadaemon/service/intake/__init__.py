"""From a received image to its analysis."""
