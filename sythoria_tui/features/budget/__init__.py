"""Limits on what a conversation spends, together with those that go on from it."""
