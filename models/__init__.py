"""The model families other than CoMPM, which stands at the root, and what all of them share."""
