"""What the user has asked for: the options of a run, the files that hold them, and their checks."""
