"""The headline figures of every benchmark in one run, each beside its committed value."""
