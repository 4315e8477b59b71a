"""Scores, calibration and plots. What `compm evaluate` needs for emotions works without the `train` extra."""
