"""A git worktree of our own, and the way back from it into the user's files."""
