"""Changing a file's text."""
