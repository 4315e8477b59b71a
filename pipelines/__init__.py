"""The `conversation-emotion` and `conversation-response` pipelines."""
