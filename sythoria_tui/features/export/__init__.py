"""Saving a conversation as Markdown."""
