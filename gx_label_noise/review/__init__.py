"""What people decided about labels."""
