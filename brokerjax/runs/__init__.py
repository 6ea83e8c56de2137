"""Configs, run folders, checkpoints, sweeps and launching."""
