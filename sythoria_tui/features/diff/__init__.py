"""The `diff` tool, for children that cannot run git themselves."""
