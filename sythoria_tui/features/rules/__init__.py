"""The user's deny and ask rules."""
