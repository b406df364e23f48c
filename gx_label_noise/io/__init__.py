"""Files: reading tables, the review sheet, and writing whole or not at all."""
