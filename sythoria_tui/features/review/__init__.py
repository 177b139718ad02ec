"""Reviewing changed files, and taking back a part of them."""
