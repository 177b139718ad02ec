"""Learning the user's secrets for the filter, and keeping its mark off the disk."""
