"""Each command's flags. Nothing here imports torch, so `--help` answers at once."""
