"""Taking up a turn that the program's end cut off."""
