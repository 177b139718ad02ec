"""Reading the user's setup, and trust for the parts of it that would run."""
