"""A policy as an encoder, an actor, a distribution and a critic."""
