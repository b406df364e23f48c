"""From a table to its results. `pipeline.py` holds the main path."""
