"""Training and scoring. Only `scores` and `calibration` work without the `train` extra."""
