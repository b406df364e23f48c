"""Missing and extra tags in a label that is a list."""
