"""Snapshots of what turns did to the files, in a shadow git store, and the way back."""
