"""The kinds of label. Each folder says how its labels are read, fitted, judged, saved and drawn."""
