"""The files that steer an assistant."""
