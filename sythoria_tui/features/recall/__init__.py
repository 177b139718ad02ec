"""Searching the whole transcript."""
