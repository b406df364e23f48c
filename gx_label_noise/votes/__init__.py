"""Several annotators' votes on each item: their consensus, their error rates and their agreement."""
