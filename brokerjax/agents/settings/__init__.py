"""Config section `agent`, one class for each algorithm. Importing these does not import JAX."""
