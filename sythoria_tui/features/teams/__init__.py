"""Teams of specialists, with their boards and mail."""
