"""The user's skills and command files."""
