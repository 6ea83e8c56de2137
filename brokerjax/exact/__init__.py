"""Answers that know no game, in float64."""
