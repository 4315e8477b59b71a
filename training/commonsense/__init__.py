"""Learning commonsense: a COMET for COSMIC."""
