"""Finding, reading and writing the project's files."""
