"""What a physicist reads of stored sessions, and decides about them."""
