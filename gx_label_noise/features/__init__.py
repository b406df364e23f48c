"""From columns to a matrix: roles, encoding, and columns that would hide wrong labels."""
