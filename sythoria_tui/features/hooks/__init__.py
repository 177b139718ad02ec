"""The user's hooks, in Claude Code's format."""
