"""Finds which phantom the images show, and where it lies."""
