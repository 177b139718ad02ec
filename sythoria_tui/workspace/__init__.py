"""The user's project: its files, edits, git and signature map."""
