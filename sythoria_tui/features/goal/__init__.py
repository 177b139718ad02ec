"""A command that says whether the work is done, and the rule for when its pass counts."""
