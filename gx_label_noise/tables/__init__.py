"""Raw rows, alike on every engine: their values, names, classes and sample."""
