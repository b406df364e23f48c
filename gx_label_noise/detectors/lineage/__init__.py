"""Rows that are not observations of their own: copies, near copies, and rows made from others."""
