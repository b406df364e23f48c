"""`LabelModel`, with one adapter for each method."""
