"""The broker's game, and all that names its variables."""
