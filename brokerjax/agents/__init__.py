"""Learning algorithms. Nothing here may import the answer key."""
