"""How the trainer builds and feeds each model family."""
