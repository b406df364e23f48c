"""Held-out predictions of several numbers at once, which the number and tag detectors share."""
