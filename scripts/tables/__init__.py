"""The manual's tables, by topic. Importing this registers them all."""

from tables import learning, markets, speed, study

__all__ = ["learning", "markets", "speed", "study"]
