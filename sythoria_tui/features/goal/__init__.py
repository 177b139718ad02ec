"""The user's own command that says whether the work is done."""
