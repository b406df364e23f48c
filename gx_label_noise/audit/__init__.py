"""From a table to its verdict. `steps.py` holds the main path."""
