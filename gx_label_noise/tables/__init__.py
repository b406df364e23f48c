"""From raw rows to results: column roles, encoding, scoring and findings."""
