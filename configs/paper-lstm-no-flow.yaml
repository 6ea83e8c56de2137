# The published recurrent PPO with no uninformed flow.
extends: paper-lstm
game:
  flow_volatility: 0
