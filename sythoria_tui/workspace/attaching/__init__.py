"""The files that come with a message."""
