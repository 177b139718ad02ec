"""A conversation in a process of its own: starting, finding and reaching it. There is no supervisor."""
