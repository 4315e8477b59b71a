"""The exports of chat programs, a module each. `known_exports` lists them, and `messages` says what a reader gives."""
