"""The HTTP service for live chats."""
