"""Checks around a file tool's change."""
