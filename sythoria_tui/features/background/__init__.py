"""Commands that outlast their step."""
