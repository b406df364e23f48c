"""The kinds of label. Each has an adapter, which reads and shows its labels, and a judge."""
