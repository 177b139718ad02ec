"""The chat's own to-do list."""
