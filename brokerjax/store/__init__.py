"""Run folders, checkpoints and migrations."""
