"""Presets, files and overrides. Nothing here imports JAX."""
