"""Devices, compiling, caches, and every trick that is there for speed alone."""
