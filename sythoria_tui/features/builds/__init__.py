"""A board whose items are built side by side, and land one at a time behind their checks."""
