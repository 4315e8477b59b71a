"""Learning replies."""
