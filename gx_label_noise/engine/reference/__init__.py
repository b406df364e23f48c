"""Judging a batch by a trusted table, which shows what a table cannot show about itself."""
