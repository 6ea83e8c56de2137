# The published residual PPO with wider exploration.
extends: paper-residual
agent:
  exploration: 2.71828  # assumed: log standard deviation 1 in place of 0
