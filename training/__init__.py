"""Training: from flags to a loadable folder."""
