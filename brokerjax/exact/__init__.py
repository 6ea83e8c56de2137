"""The answer key: equilibrium, best response and exact scores, all in float64."""
