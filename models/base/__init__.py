"""What every family shares: the contracts of configs, models and processors."""
