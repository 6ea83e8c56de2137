# The published protocol with no uninformed flow.
extends: paper-ffnn
game:
  flow_volatility: 0
agent:
  exploration: 20.0855  # log standard deviation 3
