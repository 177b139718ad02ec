"""Committing what a conversation changed, and nothing of the user's."""
