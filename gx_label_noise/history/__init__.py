"""Runs over time: the folder that keeps them, what their reviews prove together, and alarms on a rise."""
