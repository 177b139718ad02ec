"""Making the calls for a small model that writes code better than it uses tools."""
