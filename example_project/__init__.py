"""A GX file project that checks labels in three places. Run it with: python -m example_project."""
