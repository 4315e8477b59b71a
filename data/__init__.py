"""Files and corpora to conversations, and results to files."""
