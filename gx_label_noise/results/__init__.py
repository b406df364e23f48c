"""What an audit found, and the verdict on it."""
