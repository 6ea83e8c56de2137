"""Running a policy over many paths."""
