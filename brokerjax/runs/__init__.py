"""Carrying out runs: from a config to compiled programs, batches and results."""
