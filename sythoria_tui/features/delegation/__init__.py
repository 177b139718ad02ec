"""Investigators, subagents and background tasks."""
