"""Training and scoring. The modules that `compm evaluate` needs for emotions work without the `train` extra."""
