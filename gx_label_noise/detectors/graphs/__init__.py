"""Proximity graphs over the distinct rows of a matrix."""
