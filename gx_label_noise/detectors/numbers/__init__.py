"""Wrong values in a label that is a number."""
