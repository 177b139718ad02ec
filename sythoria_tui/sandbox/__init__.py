"""Confining commands with bubblewrap."""
