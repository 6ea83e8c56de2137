"""Sweep files, summaries, claims and launching."""
