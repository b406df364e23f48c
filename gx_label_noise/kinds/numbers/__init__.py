"""A quantity for each row."""
