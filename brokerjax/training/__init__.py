"""The one compiled loop that drives every agent."""
