# The published residual PPO after the cost has risen by half.
extends: paper-residual
game:
  execution_cost: 0.0018
