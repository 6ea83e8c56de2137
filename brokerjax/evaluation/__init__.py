"""Scores, statistics and critic diagnostics."""
