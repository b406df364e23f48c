"""The default detector: several views of each row, joined by a model of label noise."""
