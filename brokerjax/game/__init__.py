"""The market: parameters, one step, rewards and observations."""
