"""The user's agent files."""
