"""The short built-in games, one a file."""
