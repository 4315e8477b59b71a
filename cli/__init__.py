"""The `compm` command. It imports `compm`, and with it torch, only after parsing its arguments."""
