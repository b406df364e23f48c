"""From a table to its results: sample, fit, score and tally."""
