"""Learning emotions: mixtures of data, teachers and curricula."""
