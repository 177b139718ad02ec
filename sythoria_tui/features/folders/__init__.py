"""Further readable folders, and the instructions of a subfolder."""
