"""The team board: its items, its keys, its full screen and its forms."""
