"""Reading the files that people keep for coding assistants."""
