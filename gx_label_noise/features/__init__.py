"""From columns to a matrix: their roles, their encoding, and the rows to train on."""
