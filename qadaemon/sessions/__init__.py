"""Groups images into scans, and repeat scans into sessions."""
