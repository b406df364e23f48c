"""One class for each row."""
