"""Raw rows, alike on every engine: where they come from, their values and names, and their sample."""
