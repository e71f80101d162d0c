"""A runner for each kind of file, which executes it as it is on disk."""
