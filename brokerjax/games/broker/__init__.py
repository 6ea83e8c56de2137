"""The broker-trader game, with all that only it has: equilibrium, pieces, inputs, controllers."""
